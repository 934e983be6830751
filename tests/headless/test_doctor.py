import re

from pygent.config.logs import log_file
from tests.support.inline import pygent
from tests.support.server import HttpError


def findings(done):
    return {
        (topic, verdict): text for verdict, topic, text in re.findall(r"(?m)^(ok|warn|FAIL) +(\w+) +(.*)", done.stdout)
    }


def test_a_sound_set_up_passes(project, server):
    project.write("a.py", "")
    pygent("trust", "--yes")
    done = pygent("doctor", *server.flags)
    assert (done.returncode, len(server.requests)) == (0, 1), done.stdout
    topics = {topic for topic, _ in findings(done)}
    assert topics == {"config", "agents", "log", "model", "sandbox", "git", "rg", "mcp", "lsp"}


def test_other_agents_files_are_listed_with_what_is_done_with_each(project, server):
    project.write("CLAUDE.md", "Count in cents. See @docs/gone.md")
    project.write(".cursor/rules/sql.mdc", "---\nglobs: *.sql\n---\nNo SELECT *.")
    project.write(".claude/commands/git/push.md", "---\nmodel: opus\n---\nPush.")
    project.write(".claude/commands/undo.md", "Undo.")
    project.write(".claude/agents/scout.md", "Look.")
    project.write(".claude/settings.json", '{"env": {}, "permissions": {"deny": ["Bash(rm:*)"], "allow": ["Bash"]}}')
    project.write(project.home / ".cursor/mcp.json", '{"mcpServers": {"db": {"command": "db"}}}')
    said = pygent("doctor", *server.flags).stdout
    for words in (
        "CLAUDE.md: in the prompt",
        "imports docs/gone.md, which does not exist",
        ".cursor/rules/sql.mdc: sent with the first file that matches",
        ".claude/commands: used as commands: /git:push.",
        "`model`",
        "the built-in /undo wins",
        ".claude/agents: used as sub-agents: scout.",
        ".claude/settings.json: rules in force: 1 deny, 0 ask, 0 allow. Hooks in force: 0. Waiting for your trust: 1",
        "Not used in .claude/settings.json: env.",
        "~/.cursor/mcp.json: `pygent mcp import` copies its MCP servers: db.",
    ):
        assert words in said
    project.user_config("[other_agents]\nenabled = false")
    assert "CLAUDE.md" not in pygent("doctor", *server.flags).stdout


def test_each_fault_comes_with_its_fix(project, server, monkeypatch):
    project.user_config('[mcp.servers.db]\ncommand = "nothing"\n[lsp.mine]\ncommand = ["nothing"]\nextensions = ["x"]')
    pygent("trust", "--yes")
    monkeypatch.setenv("PATH", str(project.home))
    server.steps = [HttpError(401, "Wrong key.")]
    done = pygent("doctor", *server.flags)
    assert done.returncode == 1
    for place, fix in {
        ("model", "FAIL"): "OPENAI_API_KEY",
        ("git", "warn"): "Install git",
        ("rg", "warn"): "Install ripgrep",
        ("mcp", "FAIL"): "[mcp.servers.db]",
        ("lsp", "FAIL"): "[lsp.mine]",
    }.items():
        assert fix in findings(done)[place]


def test_a_broken_config_does_not_hide_the_rest(project):
    project.user_config("[llm]\nmodle = 1")
    found = findings(pygent("doctor"))
    assert 'mean "model"' in found["config", "FAIL"]
    assert ("log", "ok") in found


def test_a_server_that_is_down_is_not_waited_for(project, server):
    server.steps = [HttpError(503, "Overloaded.")]
    assert "Overloaded" in findings(pygent("doctor", *server.flags))["model", "FAIL"]
    assert len(server.requests) == 1


def test_a_log_that_cannot_be_written_is_a_fault(project, server):
    log_file().mkdir(parents=True)
    assert "XDG_STATE_HOME" in findings(pygent("doctor", *server.flags))["log", "FAIL"]
