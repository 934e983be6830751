import runpy
import shutil
import sys
from pathlib import Path

import pytest

from pygent.testing import call

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *args])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_agent(project, server, run):
    project.user_config(f'[llm]\nmodel = "openai/scripted"\nbase_url = "{server.url}"\n')
    server.steps = [call("list_files"), "Nothing here."]
    assert run("agent.py", "Look.") == "[list_files]\nNothing here.\nfinished; changed: []\n"


def test_own_tools(project, run):
    assert run("own_tools.py") == "Added.\n['pear']\n"


def test_own_provider(project, run):
    assert run("own_provider.py") == "You said: one\nYou said: two\n"


async def test_config(project):
    shutil.copytree(EXAMPLES / "config", project.home / ".config/pygent")
    project.write("notes.txt", "three small words")
    done = await project.run(
        call("count_words", path="notes.txt"),
        call("create_file", path="uv.lock", content=""),
        call("shell", command="echo pip install x"),
        call("skill", name="release"),
        call("delegate", task="Test it.", agent="tester"),
    )
    assert done.oks == [True, False, False, True, True]
    for output, words in zip(done.outputs, ["3", "are generated", "Use uv add.", "Do not push.", "Done."], strict=True):
        assert words in output
    async with project.agent() as agent:
        assert "Halve the words in a.md" in await agent.parts.commands["shorten"].expand("a.md")
        assert "Explain a.py to" in await agent.parts.commands["explain"].expand("a.py")


def test_mcp_server(project, server):
    assert project.cli("mcp", "add", "sums", "--", sys.executable, str(EXAMPLES / "mcp_server.py")).returncode == 0
    server.steps = [call("sums__add", a=2, b=3), call("sums__read_resource", uri="sums://rules")]
    assert project.cli("-p", "/sums:check 2 + 3 is 5", "--mode", "unrestricted", *server.flags).returncode == 0
    contents = [message["content"] for message in server.requests[-1]["messages"][1:]]
    assert contents[::2] == ["Is it true that 2 + 3 is 5?", "5", "Show your working."]
