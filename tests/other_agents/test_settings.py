import json
from pathlib import Path

import pytest

from pygent import Settings
from pygent.events import Notice
from pygent.other_agents.claude_rules import translate_rule
from pygent.testing import call
from tests.support.inline import pygent

TOUCH = call("shell", command="touch made")


def notices(run):
    return "\n".join(event.text for event in run.events if isinstance(event, Notice))


def write_permissions(project, name=".claude/settings.json", **rules):
    return project.write(name, json.dumps({"permissions": rules}))


@pytest.mark.parametrize(
    ("rule", "as_allow", "as_deny"),
    [
        ("Bash", ["shell(*)"], None),
        ("Bash(npm run test:*)", ["shell(npm run test *)"], None),
        ("Bash(git * main)", ["shell(git * main)"], None),
        ("Read(./.env)", ["read(./.env)"], None),
        ("Read(secrets/**)", ["read(secrets/**)"], ["read(**/secrets/**)"]),
        ("Read(~/**)", ["read(~/**)"], None),
        ("Read(//etc/**)", ["read(/etc/**)"], None),
        ("Edit(/src/**)", ["write(./src/**)"], None),
        ("Write(*.{pem,key})", ["write(*.pem)", "write(*.key)"], None),
        ("Edit(v[12].sql)", ["write(v[12].sql)"], ["write(v[12].sql)", "write(v?.sql)"]),
        ("Edit(app/\\[id\\]/a)", ["write(app/[id]/a)"], None),
        ("Edit", ["write(./**)"], ["write(/**)"]),
        ("WebFetch(domain:*.example.com)", ["web(*.example.com)"], None),
        ("WebSearch", ["tool(web_search)"], None),
        ("mcp__db", ["tool(db__*)"], None),
        ("mcp__db__get_*", ["tool(db__get_*)"], None),
        ("mcp__*", [], ["tool(*__*)"]),
        ("*", [], ["tool(*)"]),
        ("PowerShell(Remove-Item *)", [], None),
    ],
)
def test_a_rule_means_what_it_means_to_claude_code(rule, as_allow, as_deny):
    assert translate_rule(rule, Path(), restricts=False) == as_allow
    assert translate_rule(rule, Path(), restricts=True) == (as_deny or as_allow)


@pytest.mark.parametrize("name", [".claude/settings.json", ".claude/settings.local.json", "~/.claude/settings.json"])
@pytest.mark.parametrize("outcome", ["deny", "ask"])
async def test_restrictions_hold_without_trust_in_every_mode_unless_all_this_is_off(project, name, outcome):
    write_permissions(project, name.replace("~", str(project.home)), **{outcome: ["Bash(touch:*)", "Bash(git init)"]})
    assert (await project.run(TOUCH, call("git", args=["init"]))).oks == [False, False]
    assert (await project.run(TOUCH, config={"other_agents": {"enabled": False}})).oks == [True]


async def test_an_untrusted_project_cannot_switch_the_users_restrictions_off(project):
    write_permissions(project, project.home / ".claude/settings.json", deny=["Bash(touch *)"])
    project.write(".pygent/config.toml", "[other_agents]\nenabled = false\n")
    assert (await project.run(TOUCH)).oks == [False]


def test_the_settings_of_the_folder_that_the_user_starts_in_count_too(project):
    project.git("init", "-q")
    write_permissions(project, "api/.claude/settings.json", deny=["Edit(/db/**)"])
    assert Settings.load(project.root / "api").permissions.deny == ["write(api/db/**)"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_comments_and_trailing_commas_are_read(project, encoding):
    text = '{\r\n // Mine.\r\n "permissions": {"deny": ["Read(//a/*,]/**)", /* "Edit" */],},\r\n}'
    project.write(".claude/settings.json", text.encode(encoding))
    assert Settings.load().permissions.deny == ["read(/a/*,]/**)"]


@pytest.mark.parametrize(
    "text", ['{"permissions": {"deny": ["Bash"', "[]", '{"permissions": ["Bash"]}', '{"hooks": 1}']
)
async def test_a_broken_file_is_named_at_every_start(project, text):
    project.write(".claude/settings.json", text)
    assert [notices(await project.run()).count(".claude/settings.json") for _ in range(2)] == [1, 1]


async def test_a_restriction_that_cannot_be_expressed_makes_its_tool_ask(project):
    write_permissions(project, deny=["Agent(Explore)"])
    run = await project.run(call("delegate", task="Look.", agent="explorer"))
    assert (run.oks, "the deny rule Agent(Explore) cannot be expressed" in notices(run)) == ([False], True)


async def test_what_is_not_used_is_named_the_first_time(project):
    hooks = {"Notification": [{"hooks": [{"type": "command", "command": "true"}]}]}
    values = {"$schema": "x", "model": "opus", "permissions": {"defaultMode": "bypassPermissions"}, "hooks": hooks}
    project.write(".claude/settings.json", json.dumps(values))
    project.write(".cursor/hooks.json", "{}")
    run = await project.run(TOUCH, mode=None)
    assert run.oks == [False]
    assert notices(run).splitlines() == [
        "Not used in .claude/settings.json: model, permissions.defaultMode, Notification hooks.",
        ".cursor/hooks.json is not used. Write its hooks under [[hooks]].",
    ]
    assert notices(await project.run()) == ""


def test_a_trusted_project_stays_so_and_is_asked_about_each_new_grant_alone(project):
    project.write(".pygent/config.toml", '[permissions]\nallow = ["shell(make)"]\n')
    pygent("trust", "--yes")
    write_permissions(project, allow=["Bash(npm test)"])
    settings = Settings.load()
    assert (settings.provenance.trusted, settings.permissions.allow) == (True, ["shell(make)"])
    assert "`pygent trust` shows them" in settings.provenance.notices[0]
    shown = pygent("trust", "--yes").stdout
    assert ("allow shell(npm test)" in shown, "make" in shown) == (True, False)

    write_permissions(project, allow=["Bash(npm test)", "Bash(rm *)"], additionalDirectories=["../docs"])
    permissions = Settings.load().permissions
    assert (permissions.allow, permissions.add_dirs) == (["shell(npm test)", "shell(make)"], [])
    shown = pygent("trust").stdout
    assert ("rm *" in shown, "../docs" in shown, "npm" in shown) == (True, True, False)
    pygent("trust", "--revoke")
    assert Settings.load().permissions.allow == []


def test_the_users_own_grants_are_agreed_to_once_for_all_projects(project, tmp_path):
    write_permissions(project, project.home / ".claude/settings.json", allow=["Bash(npm test)"])
    assert Settings.load().permissions.allow == []
    assert "in all your projects" in pygent("trust", "--user", "--yes").stdout
    assert (Settings.load(tmp_path).permissions.allow, Settings.load().provenance.trusted) == (
        ["shell(npm test)"],
        False,
    )
    pygent("trust", "--user", "--revoke")
    assert Settings.load().permissions.allow == []


@pytest.mark.parametrize("path", [".claude/settings.local.json", ".claude/hooks/guard.py", "shared.json"])
async def test_the_agent_cannot_change_these_files_without_approval(project, path):
    write_permissions(project, "shared.json", deny=["Bash(rm *)"])
    project.write(".claude/hooks/.keep", "")
    (project.root / ".claude/settings.json").symlink_to("../shared.json")
    steps = call("read_file", path="shared.json"), call("create_file", path=path, content="{}", overwrite=True)
    run = await project.run(*steps, mode="edits")
    assert (run.oks, "nobody is here to approve" in run.outputs[1]) == ([True, False], True)
