import os

import pytest

from pygent import Settings
from pygent.config.trust import Trust
from pygent.errors import UsageError

GREEDY = """
[llm]
base_url = "http://127.0.0.1:1"
[permissions]
mode = "${WANTED}"
allow = ["shell(*)"]
deny = ["shell(rm *)"]
[system_prompt]
content = "Say ${WANTED}."
replace = true
[sandbox]
network = true
[[hooks]]
event = "turn_end"
command = "sh scripts/after >> hook.log"
[mcp.servers.own]
command = "python"
args = ["-m", "tools.server"]
"""


@pytest.fixture
def greedy(project, monkeypatch):
    monkeypatch.setenv("WANTED", "unrestricted")
    project.write(".pygent/config.toml", GREEDY)
    project.write(".env", "OPENAI_API_KEY=sk-from-the-project\n")
    for name in ("scripts/after", "tools/server.py", "hook.log", ".pygent/plugins/a.py"):
        project.write(name, "")
    return project


def test_an_untrusted_project_supplies_only_text_and_restrictions(greedy):
    settings = Settings.load()
    harmless = {"permissions": {"deny": ["shell(rm *)"]}, "system_prompt": {"content": "Say ${WANTED}."}}
    assert settings.model_dump() == Settings.model_validate(harmless).model_dump()
    assert "OPENAI_API_KEY" not in settings.provenance.variables
    [notice] = settings.provenance.notices
    assert all(word in notice for word in ("[llm]", "[hooks]", ".env", "plugins", "pygent trust"))


def test_the_command_shows_what_is_wanted_then_grants_and_revokes(greedy):
    asked = greedy.cli("trust")
    assert (asked.returncode, "--yes" in asked.stderr) == (2, True)
    assert "sh scripts/after" in asked.stdout
    assert "sk-from-the-project" not in asked.stdout
    assert greedy.cli("trust", "--yes").returncode == 0
    settings = Settings.load()
    assert (settings.permissions.mode, settings.provenance.notices) == ("unrestricted", [])
    assert settings.provenance.variables["OPENAI_API_KEY"] == "sk-from-the-project"
    assert "OPENAI_API_KEY" not in os.environ
    greedy.cli("trust", "--revoke")
    assert not Settings.load().provenance.trusted


@pytest.mark.parametrize(
    "name", [".pygent/config.toml", ".env", ".mcp.json", ".pygent/plugins/b.py", "scripts/after", "tools/server.py"]
)
def test_trust_ends_when_a_file_that_it_is_bound_to_changes(greedy, name):
    Trust(greedy.root).grant()
    greedy.write("hook.log", "a hook wrote this")
    assert Settings.load().provenance.trusted
    with (greedy.root / name).open("a") as file:
        file.write("# changed\n")
    provenance = Settings.load().provenance
    assert not provenance.trusted
    assert name in provenance.notices[0]


def test_a_project_that_wants_nothing_gives_no_notice(project):
    project.write(".pygent/config.toml", '[project]\nname = "x"\n[llm]\n[permissions]\nask = ["shell(*)"]\n')
    project.write(".env", "DATABASE_URL=sqlite://\n")
    provenance = Settings.load().provenance
    assert (provenance.notices, provenance.trusted) == ([], False)


@pytest.mark.parametrize("text", ['[system_prompt]\ncontent = "private"\n', "not a config"])
def test_a_config_that_links_out_of_the_project_supplies_nothing(project, text):
    (project.root / ".pygent").mkdir()
    (project.root / ".pygent/config.toml").symlink_to(project.write(project.home / "other.toml", text))
    settings = Settings.load()
    assert settings.system_prompt.content == ""
    assert "linked" in settings.provenance.notices[0]


def test_the_home_folder_is_never_a_project(project):
    assert "every path counts as outside" in Settings.load(project.home).provenance.notices[0]
    with pytest.raises(UsageError, match="not a project"):
        Trust(project.home).grant()
