import re

from tests.support.server import HttpError


def findings(done):
    return {
        (topic, verdict): text for verdict, topic, text in re.findall(r"(?m)^(ok|warn|FAIL) +(\w+) +(.*)", done.stdout)
    }


def test_a_sound_set_up_passes(project, server):
    project.write("a.py", "")
    project.cli("trust", "--yes")
    done = project.cli("doctor", *server.flags)
    assert (done.returncode, len(server.requests)) == (0, 1), done.stdout
    assert {topic for topic, _ in findings(done)} == {"config", "log", "model", "sandbox", "git", "rg", "mcp", "lsp"}


def test_each_fault_comes_with_its_mend(project, server, monkeypatch):
    project.user_config('[mcp.servers.db]\ncommand = "nothing"\n[lsp.mine]\ncommand = ["nothing"]\nextensions = ["x"]')
    project.cli("trust", "--yes")
    monkeypatch.setenv("PATH", str(project.home))
    server.steps = [HttpError(401, "Wrong key.")]
    done = project.cli("doctor", *server.flags)
    assert done.returncode == 1
    for place, mend in {
        ("model", "FAIL"): "OPENAI_API_KEY",
        ("git", "warn"): "Install git",
        ("rg", "warn"): "Install ripgrep",
        ("mcp", "FAIL"): "[mcp.servers.db]",
        ("lsp", "FAIL"): "[lsp.mine]",
    }.items():
        assert mend in findings(done)[place]


def test_a_broken_config_does_not_hide_the_rest(project):
    project.user_config("[llm]\nmodle = 1")
    found = findings(project.cli("doctor"))
    assert 'mean "model"' in found["config", "FAIL"]
    assert ("log", "ok") in found


def test_a_server_that_is_down_is_not_waited_for(project, server):
    server.steps = [HttpError(503, "Overloaded.")]
    assert "Overloaded" in findings(project.cli("doctor", *server.flags))["model", "FAIL"]
    assert len(server.requests) == 1
