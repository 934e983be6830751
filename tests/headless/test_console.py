import os
import pty
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from pygent import console_approval
from pygent.testing import call
from tests.support.project import PYGENT, require
from tests.support.sandbox import Site, curl

# Takes standard error as its controlling terminal, as a shell's foreground job has, and then becomes the command.
IN_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
)


@contextmanager
def in_terminal(*arguments):
    screen, terminal = pty.openpty()
    argv = [sys.executable, "-c", IN_TERMINAL, *PYGENT, *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(argv, start_new_session=True, **streams) as process:
        try:
            yield process, screen
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


def question(screen):
    shown = b""
    while b"why not) " not in shown:
        assert select.select([screen], [], [], 60)[0]
        shown += os.read(screen, 4096)
    return shown


def test_headless_asks_on_the_terminal_though_its_input_is_a_pipe(project, server):
    server.steps = [call("shell", command=f"touch {name} #\x1b[2K") for name in "abc"]
    with in_terminal("-p", "go", *server.flags) as (process, screen):
        os.write(screen, b"y\n")  # Typed ahead, so it answers nothing.
        for answer in (b"not that one\n", b"y\n", b"\x03"):
            shown = question(screen)
            assert (b"touch" in shown, b"\x1b" in shown) == (True, False)
            os.write(screen, answer)
        assert process.wait(60) == 130
    assert [(project.root / name).exists() for name in "abc"] == [False, True, False]
    assert "not that one" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("answer", "is_kept"), [(b"s\n", False), (b"p\n", True)])
def test_a_host_can_be_allowed_for_the_session_or_the_project(project, server, monkeypatch, answer, is_kept):
    require("bwrap")
    require("curl")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,127.0.0.2")
    arguments = ["-p", "go", "--mode", "auto", *server.flags]
    with Site() as site:
        server.steps = [curl(site.url), curl(site.url), "Done.", curl(site.url), "Done."]
        with in_terminal(*arguments) as (process, screen):
            assert site.host.encode() in question(screen)
            os.write(screen, answer)
            assert process.wait(60) == 0
        assert len(site.requests) == 2
        project.cli(*arguments)
        assert len(site.requests) == 2 + is_kept


def test_a_slow_command_in_a_typed_pipeline_is_waited_for(project):
    reader = "from pygent.headless import piped; piped.INPUT_TIMEOUT = 0; print(piped.piped_input(required=False))"
    line = f'set -m; (until [ -e go ]; do sleep 0.01; done; echo late) | "$0" -c "{reader}"; :'
    screen, terminal = pty.openpty()
    argv = [sys.executable, "-c", IN_TERMINAL, shutil.which("bash"), "-c", line, sys.executable]
    with subprocess.Popen(argv, start_new_session=True, stdout=subprocess.PIPE, stderr=terminal) as process:
        select.select([screen], [], [], 60)  # It says whether it waits.
        project.write("go", "")
        assert process.communicate(timeout=60)[0] == b"late\n\n"
    os.close(screen)
    os.close(terminal)


async def test_with_no_terminal_it_refuses(project, capfd):
    run = await project.run(call("shell", command="touch a"), mode="ask", approval_callback=console_approval)
    assert "no terminal" in run.outputs[0]
