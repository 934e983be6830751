import os
import pty
import select
import shutil
import subprocess
import sys

from pygent import console_approval
from pygent.testing import call
from tests.support.project import PYGENT

# Takes standard error as its controlling terminal, as a shell's foreground job has, and then becomes the command.
IN_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
)


def test_headless_asks_on_the_terminal_though_its_input_is_a_pipe(project, server):
    server.steps = [call("shell", command=f"touch {name} #\x1b[2K") for name in "abc"]
    screen, terminal = pty.openpty()
    argv = [sys.executable, "-c", IN_TERMINAL, *PYGENT, "-p", "go", *server.flags]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(argv, start_new_session=True, **streams) as process:
        try:
            os.write(screen, b"y\n")  # Typed ahead, so it answers nothing.
            for answer in (b"not that one\n", b"y\n", b"\x03"):
                shown = b""
                while b"Allow?" not in shown:
                    assert select.select([screen], [], [], 60)[0]
                    shown += os.read(screen, 4096)
                assert (b"touch" in shown, b"\x1b" in shown) == (True, False)
                os.write(screen, answer)
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert [(project.root / name).exists() for name in "abc"] == [False, True, False]
    assert "not that one" in server.requests[1]["messages"][-1]["content"]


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
