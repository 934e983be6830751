import json

import pytest
from click.testing import CliRunner

from pygent import Settings
from pygent.cli import main
from pygent.extensions.mcp.config import configured_servers
from pygent.testing import call


def mcp(*args):
    return CliRunner().invoke(main, ["mcp", *args])


def test_add_list_test_and_remove_leave_the_users_config_alone(project, monkeypatch):
    config = project.user_config("# Mine.\n")
    monkeypatch.setenv("TOKEN", "hush")
    assert mcp("add", "db", "--env", "KEY=${TOKEN}", "--", "no-such-program", "--port", "1").exit_code == 0
    assert mcp("add", "web", "http://me:hush@127.0.0.1:1/mcp?key=hush", "--header", "A: b").exit_code == 0
    assert mcp("list").stdout == "db  no-such-program --port 1\nweb  http://127.0.0.1:1/mcp\n"
    tested = mcp("test", "db")
    assert (tested.exit_code, "no program" in tested.stdout) == (1, True)
    assert mcp("remove", "web").exit_code == 0
    assert "web" not in mcp("list").stdout
    assert config.read_text() == "# Mine.\n"
    assert config.with_name("mcp.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["add", "a b", "x"], "cannot name"),
        (["add", "a", "x", "--env", "NOVALUE"], "NAME=VALUE"),
        (["add", "a", "x", "--sse"], "go with a URL"),
        (["remove", "a"], 'has no "a"'),
        (["test", "a"], "no MCP server"),
    ],
)
def test_wrong_usage_names_the_fix(project, args, words):
    done = mcp(*args)
    assert (done.exit_code, words in done.stderr) == (2, True)


@pytest.mark.parametrize("text", ["{", '{"version": 2, "mcpServers": {}}'])
def test_a_broken_or_newer_list_is_never_overwritten(project, text):
    path = project.write(project.home / ".config/pygent/mcp.json", text)
    assert mcp("add", "a", "x").exit_code == 2
    assert path.read_text() == text


def test_a_projects_servers_need_trust_and_a_bad_entry_spoils_no_other(project):
    entries = {"good": {"command": "${PROGRAM:-fine}", "timeout": 5000}, "bad": {"args": 3}, "unset": {"url": "${NO}"}}
    project.write(".mcp.json", json.dumps({"mcpServers": entries}))
    project.write(".pygent/config.toml", "")
    assert mcp("list").stdout == ""
    assert CliRunner().invoke(main, ["trust", "--yes"]).exit_code == 0
    listed = mcp("list")
    assert listed.stdout == "good  fine\n"
    assert "server bad" in listed.stderr
    assert "NO is not set" in listed.stderr


def test_a_file_is_added_by_its_full_path_and_a_token_is_not_listed(project):
    script = project.write("server.py", "")
    mcp("add", "db", "--env", "DB_TOKEN=hush1234", "--", "python", "server.py", "hush1234", ".")
    listed = mcp("list").stdout
    assert (listed.startswith(f"db  python {script} [masked"), listed.endswith(" .\n")) == (True, True)


async def test_a_token_in_a_list_of_servers_is_masked(project):
    mcp("add", "db", "--env", "DB_TOKEN=hush1234", "--", "no-such-program")
    project.write("log", "token: hush1234")
    run = await project.run(call("read_file", path="log"))
    assert "token: [masked" in run.outputs[0]


def configured(folder=None):
    return configured_servers(Settings.load(folder), pytest.fail)


def test_a_variable_is_expanded_once_wherever_the_server_is_listed(project, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a${HOME}b${UNSET:-c}")
    env = {"ONCE": "${PASSWORD}", "DEFAULT": "${UNSET:-d}"}
    project.write(".mcp.json", json.dumps({"mcpServers": {"shared": {"command": "x", "env": env}}}))
    project.user_config('[mcp.servers.config]\ncommand = "x"\nenv = { ONCE = "${PASSWORD}", DEFAULT = "${UNSET:-d}" }')
    mcp("add", "own", *(f"--env={name}={value}" for name, value in env.items()), "x")
    CliRunner().invoke(main, ["trust", "--yes"])
    values = [(server.env["ONCE"], server.env["DEFAULT"]) for server in configured().values()]
    assert values == [("a${HOME}b${UNSET:-c}", "d")] * 3


def test_a_list_may_have_comments_and_trailing_commas(project):
    oauth = '"oauth": {"clientId": "ours", "callbackPort": 8080, "scopes": "a b",}'
    project.write(
        ".mcp.json", f'\ufeff// Ours\r\n{{"mcpServers": {{"web": {{"url": "http://a//b", /* x */ {oauth}}},}}}}'
    )
    CliRunner().invoke(main, ["trust", "--yes"])
    web = configured()["web"]
    assert (web.url, web.oauth.client_id, web.oauth.callback_port) == ("http://a//b", "ours", 8080)
    assert web.oauth.scopes == ["a", "b"]


def test_import_keeps_each_server_to_its_scope(project, monkeypatch, tmp_path):
    monkeypatch.setenv("KEY", "hush")
    local = {"mcpServers": {"db": {"type": "stdio", "command": "db"}}}
    claude = {"mcpServers": {"docs": {"command": "docs"}}, "projects": {str(project.root): local}}
    project.write(project.home / ".claude.json", json.dumps(claude | {"history": "x" * 2_000_000}))
    codex = 'url = "http://a/mcp"\nbearer_token_env_var = "KEY"\ndisabled_tools = ["drop"]'
    project.write(
        project.home / ".codex/config.toml", f"[mcp_servers.web]\n{codex}\n[mcp_servers.off]\nenabled = false"
    )
    cursor = {"files": {"command": "files", "args": ["${workspaceFolder}", "${env:KEY}"]}}
    project.write(".cursor/mcp.json", json.dumps({"mcpServers": cursor}))

    assert "Not carried over: disabled_tools" in mcp("import").stdout
    assert sorted(configured()) == ["db", "docs", "web"]
    assert sorted(configured(tmp_path)) == ["docs", "web"]
    CliRunner().invoke(main, ["trust", "--yes"])
    servers = configured()
    assert servers["files"].args == [str(project.root), "hush"]
    assert servers["web"].headers == {"Authorization": "Bearer hush"}
    assert mcp("import").stdout.count("already") == 4


def test_import_does_not_rewrite_a_list_with_comments(project):
    shared = project.write(".mcp.json", text := '{"mcpServers": {}} // Ours')
    project.write(".vscode/mcp.json", '{"servers": {"files": {"command": "files"}}}')
    done = mcp("import", "files")
    assert (done.exit_code, '"files": {"command": "files"}' in done.stderr, shared.read_text()) == (2, True, text)


def test_a_value_in_single_quotes_in_dotenv_is_not_expanded_on_its_way_to_a_server(project):
    project.write(project.home / ".config/pygent/.env", "B=b\nPASSWORD='a${B}c'\nURL=\"a${B}c\"\n")
    mcp("add", "db", "--", "x", "${PASSWORD}", "${URL}")
    assert configured()["db"].args == ["a${B}c", "abc"]
