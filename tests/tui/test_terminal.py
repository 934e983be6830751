import asyncio
import os
import re
import shlex
import signal
import subprocess
import time
from functools import partialmethod

import pytest

from pygent.testing import call
from pygent.tui.app import PygentApp
from pygent.tui.launch import run_to_end
from tests.support.project import PYGENT, until
from tests.support.terminal import Terminal


def test_the_first_run_leads_to_the_demo_which_fixes_the_test(project):
    with Terminal(project.root) as terminal:
        terminal.expect("Try the demo")
        for key in ("End", "Enter"):
            terminal.press(key)
        terminal.expect("the model is scripted")
        terminal.approve("-m unittest")
        terminal.approve("edit_file · MEDIUM")
        terminal.approve("The tests again")
        terminal.expect("both tests pass")
        terminal.press("C-d")
        terminal.expect("exit-status-0")


def test_keys_typed_from_the_start_arrive_and_the_printed_command_resumes(project, server, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    editor = project.write("editor", "#!/bin/sh\nprintf ' and more\\n' >> \"$1\"")
    monkeypatch.setenv("EDITOR", f"sh {editor}")
    typed = "abcdefghijklmnopqrstuvwxyz0123456789"
    with Terminal(project.root, *server.flags, size=(160, 30)) as terminal:
        for character in typed:
            terminal.press(character)
            time.sleep(0.02)
        terminal.expect(f" {typed}")
        terminal.press("C-g")
        terminal.expect(f"{typed} and more")
        terminal.press("Enter")
        terminal.expect("No files changed")
        colours = re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", terminal.tmux("capture-pane", "-pe"))
        assert all(red == green == blue for red, green, blue in colours)
        terminal.press("C-d")
        terminal.expect("exit-status-0")
        command = re.search(r"session: pygent (.*)", terminal.screen())[1]
    assert server.requests[0]["messages"][-1]["content"] == f"{typed} and more"
    with Terminal(project.root, *shlex.split(command)) as terminal:
        terminal.expect(f"{typed} and more")


def test_ctrl_z_suspends_the_job_and_fg_resumes_it(project, server):
    with Terminal(project.root, program=["bash", "--norc"]) as terminal:
        # In a subshell, as under a launcher such as `uv run`: its parent must stop too.
        terminal.submit(f"({shlex.join([*PYGENT, *server.flags])}; true)")
        terminal.expect("ask mode")
        terminal.press("C-z")
        terminal.expect("Stopped")
        terminal.submit("fg")
        terminal.expect("Ask anything")
        terminal.submit("hello")
        terminal.expect("No files changed")


@pytest.mark.parametrize("ending", ["SIGTERM", "the terminal closes"])
def test_the_agents_processes_end_with_the_app(project, server, ending):
    server.steps = [call("shell", command="sleep 300 & echo $! $PPID > pids; echo began-$((1 + 1)); wait")]
    with Terminal(project.root, *server.flags, "--mode", "unrestricted", "go") as terminal:
        terminal.expect("began-2")
        child, app = map(int, project.read("pids").split())
        if ending == "SIGTERM":
            os.kill(app, signal.SIGTERM)
            terminal.expect("exit-status-143")
    asyncio.run(until(lambda: not alive(child) and not alive(app)))


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_a_crash_is_not_a_success(project, monkeypatch):
    def broken():
        raise RuntimeError("a bug")

    monkeypatch.setattr(PygentApp, "run_async", partialmethod(PygentApp.run_async, headless=True))
    with pytest.raises(SystemExit, match="1"):
        run_to_end(PygentApp(broken))


def test_a_broken_config_gets_one_line_and_status_2(project, server):
    project.user_config("[tui]\nthem = 1\n")
    with Terminal(project.root, *server.flags, size=(250, 30)) as terminal:
        terminal.expect("exit-status-2")
        assert 'Did you mean "theme"?' in terminal.screen()
