import shutil
import sys

from pygent.testing import call
from tests.support.terminal import Terminal
from tests.test_examples import EXAMPLES


def test_the_app_shows_tools_servers_and_a_review(project, server):
    shutil.copytree(EXAMPLES / "config", project.home / ".config/pygent")
    project.user_config(f"[mcp.servers.sums]\ncommand = '{sys.executable}'\nargs = ['{EXAMPLES}/mcp_server.py']\n")
    project.write("calc.py", "one two")
    server.steps = [
        call("delegate", task="Review it.", agent="reviewer"),
        call("read_file", path="calc.py"),
        "No faults.",
        call("sums__add", a=2, b=3),
        "All is well.",
    ]
    with Terminal(project.root, "--mode", "unrestricted", *server.flags, size=(140, 60)) as terminal:
        terminal.expect("scripted")
        terminal.submit("/review calc.py")
        terminal.expect("All is well.")
        assert "Review calc.py" in server.requests[0]["messages"][-1]["content"]
        terminal.submit("/mcp ")
        terminal.expect("ready: 1 tool, 1 prompt")
        terminal.submit("/tools all")
        terminal.expect("plugin words")
        rows = [line.split()[:6] for line in terminal.screen().splitlines()]
        assert ["sums__add", "HIGH", "MCP", "sums", "1", "0"] in rows
