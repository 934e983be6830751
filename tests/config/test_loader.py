import pytest

from pygent import Settings
from pygent.config.project import project_facts
from pygent.errors import UsageError

HOOK = '[[hooks]]\nevent = "turn_end"\n'


def test_later_sources_win_and_each_value_knows_its_origin(project, monkeypatch):
    project.user_config('[llm]\nprovider = "anthropic"\nmodel = "a"\n[project]\nname = "user"\ntype = "${KIND}"\n')
    project.write(".pygent/config.toml", '[project]\nname = "project"\n')
    monkeypatch.setenv("KIND", "go")
    monkeypatch.setenv("PYGENT_MODE", "Edits")
    assert Settings.load().llm.name == "anthropic/a"
    settings = Settings.load(llm={"model": "openai/b"})
    assert (settings.llm.name, settings.project.name, settings.project.type) == ("openai/b", "project", "go")
    assert (settings.permissions.mode, settings.provenance.origins["permissions.mode"]) == ("edits", "PYGENT_MODE")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[project]\n\ntest_command = pytest\n", "config.toml, line 3"),
        ('[project]\ntest_comand = "x"\n', 'line 2: unknown key "test_comand". Did you mean "test_command"'),
        ('mode = "ask"\n', r"belongs under \[permissions\]"),
        ('[llm]\nmax_tokens = "lots"\n', "line 2: llm.max_tokens"),
        ('[llm]\napi_key = "${UNSET}"\n', "line 2: the environment variable UNSET is not set"),
        ("version = 99\n", "Upgrade pygent"),
        (f'{HOOK}command = "a"\n{HOOK}comand = "b"\n', 'line 6: unknown key "comand". Did you mean "command"'),
        (f'{HOOK}command = "a"\n{HOOK}', 'line 4: hooks needs "command"'),
        (f'{HOOK}command = "a"\n{HOOK}command = "echo ${{f}}"', r"line 6: .* write \$f to leave it to the shell"),
        ('[hooks]\nevent = "turn_end"\n', r"must be a list, as in \[\[hooks"),
        ('llm = "gpt"\n', "line 1: llm must be a section"),
        ("[llm]\ntimeout = 3\n", '"timeout". (Choose|Did)'),
        ('[llm]\napi_key = "$MY_KEY"\n', r"line 2: .* Write \$\{MY_KEY\}"),
        ('[permissions]\ndeny = ["read(*.{pem,key})"]\n', "would match nothing"),
        ('[permissions]\ndeny = ["shell(git push:*)"]\n', r"Write shell\(git push \*\)"),
        ('[permissions]\ndeny = ["web(localhost:8000)"]\n', "only a host"),
    ],
)
def test_a_wrong_config_names_the_place_and_the_fix(project, text, message):
    project.user_config(text)
    with pytest.raises(UsageError, match=message):
        Settings.load()


@pytest.mark.parametrize(
    ("manifest", "text", "facts"),
    [
        ("pyproject.toml", '[project]\nname = "py"\n', ("py", "python", "pytest")),
        ("package.json", '{"name": "js", "scripts": {"test": "jest"}}', ("js", "node", "npm test")),
        ("Cargo.toml", '[package]\nname = "rs"\n', ("rs", "rust", "cargo test")),
        ("go.mod", "module example.invalid/go\n", ("example.invalid/go", "go", "go test ./...")),
    ],
)
def test_the_project_is_found_from_a_subfolder_without_git(project, manifest, text, facts):
    project.write(manifest, text)
    found = project_facts(Settings.load(project.write("a/b/c.txt", "").parent))
    assert (found.name, found.type, found.test_command) == facts


def test_a_key_does_not_follow_the_model_to_another_vendor(project):
    project.user_config('[llm]\nprovider = "anthropic"\nmodel = "a"\napi_key = "k"\n')
    assert Settings.load(llm={"model": "anthropic/b"}).llm.api_key
    assert not Settings.load(llm={"model": "openai/b"}).llm.api_key


def test_a_folder_to_add_must_exist(project):
    with pytest.raises(UsageError, match=r"--add-dir: .*missing is not a folder"):
        Settings.load(permissions={"add_dirs": ["missing"]})
