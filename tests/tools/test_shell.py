import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

from pygent.events import ToolFinished, ToolOutput
from pygent.testing import call
from pygent.workspace import process, reaper
from pygent.workspace.output import clean
from tests.support.project import require, until

DETACH = f"{sys.executable} -c 'import os,time; os.setsid(); print(os.getpid(), flush=True); time.sleep(300)'"
TREE = f"sleep 300 & echo $! > a; ({DETACH} > b &); until [ -s b ]; do sleep 0.05; done; echo so-far; wait"


def alive(pid):
    try:
        os.kill(int(pid), 0)
        # In a container, an orphan that has ended may never be reaped.
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{int(pid)}/stat").read_text()
    except OSError:
        return False


async def tree_ends(project):
    await until(lambda: not alive(project.read("a")) and not alive(project.read("b")))


async def shell(project, command, **arguments):
    return (await project.run(call("shell", command=command, **arguments))).results[0]


async def test_nothing_waits_for_a_person(project, monkeypatch):
    for name in ("PAGER", "EDITOR", "GIT_EDITOR", "GIT_ASKPASS"):
        monkeypatch.setenv(name, "sleep 300 #")
    monkeypatch.setenv("SHELL", "/no/fish")
    project.git("init", "-q")
    commands = [
        "cat; read -r x",
        "read -r x < /dev/tty",
        "echo paged | $PAGER; $EDITOR file",
        "git -c user.name=T -c user.email=t@example.invalid commit --allow-empty",
        "printf 'protocol=https\\nhost=example.invalid\\n' | git -c credential.helper= credential fill",
    ]
    run = await project.run(*(call("shell", command=command, timeout=60) for command in commands))
    assert all("[Exit status" in output for output in run.outputs), run.outputs


async def test_a_child_that_holds_the_pipe_does_not_hold_the_call(project):
    result = await shell(project, "sleep 300 & echo $!")
    assert result.ok
    assert "set background" in result.output
    await until(lambda: not alive(result.output.split()[0]))


async def test_a_timeout_ends_the_tree_even_if_it_detached_or_ignores_sigterm(project):
    result = await shell(project, f"trap '' TERM; {TREE}", timeout=3)
    assert not result.ok
    assert result.output.startswith("so-far\n[Timed out after 3 s.")
    await tree_ends(project)


async def test_output_streams_and_an_interrupt_keeps_it(project):
    async with project.agent(call("shell", command=TREE)) as agent:
        async for event in agent.stream("Run."):
            if isinstance(event, ToolOutput):
                agent.interrupt()
            elif isinstance(event, ToolFinished):
                output = event.output
        await tree_ends(project)
    assert output.startswith("so-far")
    assert "Interrupted" in output


async def test_no_command_outlives_a_killed_pygent(project):
    script = (
        "import asyncio, os, sys; from pygent.workspace.process import *\n"
        "asyncio.run(run(Launch(shell_argv(sys.argv[1]), '.', os.environ), 300, lambda text: print(text, flush=True)))"
    )
    with subprocess.Popen([sys.executable, "-c", script, TREE], stdout=subprocess.PIPE) as pygent:
        assert pygent.stdout.readline() == b"so-far\n"
        pygent.send_signal(signal.SIGKILL)
    await tree_ends(project)


async def test_a_flood_takes_flat_memory_and_few_events():
    shown = []
    launch = process.Launch(process.shell_argv("echo head; yes | head -c 60000000; echo tail"), Path(), os.environ)
    tracemalloc.start()
    finished = await process.run(launch, 120, lambda text: shown.append(len(text)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
    assert sum(shown) < 20_000_000
    assert finished.output.startswith("head\ny\n")
    assert finished.output.endswith("y\ntail\n")
    assert "y\n[59,000,0" in finished.output


@pytest.mark.parametrize(("command", "output"), [("wc -c | tr -d ' '", "1000000\n"), ("true", "")])
async def test_input_is_given_whether_or_not_it_is_read(command, output):
    launch = process.Launch(process.shell_argv(command), Path(), os.environ)
    assert await process.run(launch, 60, stdin=b"x" * 1_000_000) == process.Finished(0, output)


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("\x1b[1;31mred\x1b[0m\x1b(B\r\n", "red\n"),
        ("1%\r50%\r\x1b[Kdone\r\nnext\r", "done\nnext"),
        ("\x1b]0;title\x07a\x1b]8;;url\x1b\\b\x07", "ab"),
        ("N\x08Nb\0c\td", "Nb\nc\td"),
    ],
)
def test_output_is_cleaned(raw, text):
    assert clean(raw) == text


async def test_what_is_split_between_writes_is_shown_whole(project):
    run = await project.run(
        call("shell", command=r"printf '\xc3'; sleep .2; printf '\xa9\e[3'; sleep .2; printf '1m\xff!'")
    )
    assert "".join(event.text for event in run.events if isinstance(event, ToolOutput)) == "\xe9\ufffd!"
    assert run.outputs == ["\xe9\ufffd!"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"command": "kill -9 $$"}, "Exit status 137"),
        ({"command": "a\0b"}, "NUL"),
        ({"command": "x" * 200_000}, "Write it to a file"),
        ({"command": "true", "timeout": 0}, "greater than 0"),
        ({"command": "echo no; exit 3", "background": True}, "no\n"),
    ],
)
async def test_failures_are_explained(project, arguments, words):
    run = await project.run(call("shell", **arguments), call("background_output", id=1, wait=60))
    assert not run.oks[1]
    assert words in "".join(run.outputs)


async def test_a_background_command_can_be_read_and_stopped(project):
    run = await project.run(
        call(
            "shell", command="echo $$ > pid; echo one; until [ -e go ]; do sleep .05; done; echo two", background=True
        ),
        call("shell", command="sleep 300 & echo $! > other", background=True),
        call("shell", command="touch go; until [ -s other ]; do sleep .05; done; kill -0 $(cat other)"),
        call("background_output", id=1, wait=60),
        call("background_stop", id=2),
        lambda request: "Still there." if alive(project.read("other")) else call("background_output", id=2),
        call("background_stop", id=7),
    )
    assert run.oks == [True] * 5 + [False] * 2
    assert "background_output(id=1" in run.outputs[0]
    assert (run.outputs[0] + run.outputs[3]).count("one\n") == 1
    assert run.outputs[3].endswith("two\n[Background command 1 ended with exit status 0.]")
    assert "background_stop" in [spec["function"]["name"] for spec in run.requests[1].tools]


async def test_background_commands_end_with_the_agent(project):
    async with project.agent(call("shell", command=TREE, background=True)) as agent:
        await agent.execute_task("Serve.")
        await until(lambda: (project.root / "b").exists() and project.read("b"))
        assert alive(project.read("a"))
    await tree_ends(project)


async def test_stopping_reaches_the_daemon_of_a_command_that_has_exited(project, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.05)
    daemon = f"({DETACH} > b &); until [ -s b ]; do sleep 0.05; done"
    start = call("shell", command=daemon, background=True), call("background_output", id=1, wait=60)
    async with project.agent(*start, "Started.", call("background_stop", id=1)) as agent:
        await agent.execute_task("Start.")
        assert alive(project.read("b"))
        await agent.execute_task("Stop.")
        await until(lambda: not alive(project.read("b")))


def test_a_child_that_has_ended_unreaped_is_not_called_running():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as child:
        assert reaper.runs(child.pid)
        child.kill()
        while alive(child.pid) and reaper.runs(child.pid):
            time.sleep(0.01)
        assert not reaper.runs(child.pid)


async def test_looking_for_a_process_does_not_find_the_commands_own_shell(project):
    require("pgrep")
    result = await shell(project, f"(pgrep -f no-such-server-{os.getpid()} || echo none); env | grep -c no-such-server")
    assert result.output.split()[:2] == ["none", "0"]


async def test_workdir_is_judged_as_a_cd(project):
    project.write("-my app/private/key", "hunter2")
    config = {"permissions": {"deny": ["read(private)"]}}
    steps = [call("shell", command=line, workdir="-my app") for line in ("true; pwd", "cat private/key")]
    run = await project.run(*steps, call("shell", command="touch a", workdir="gone"), config=config)
    assert run.outputs[0].strip() == str(project.root / "-my app")
    assert run.results[1].refused
    assert "gone is not a folder" in run.outputs[2]


@pytest.mark.parametrize("mode", ["unrestricted", "auto"])
async def test_a_program_in_a_terminal_can_be_answered_and_interrupted(project, mode):
    require("bwrap")
    script = "trap 'echo > interrupted' INT; read -r name < /dev/tty; echo $name > name; sleep 300; read -r _; exit 7"
    steps = [
        call("shell", command=f"echo > ready; {script}", background=True, tty=True),
        call("shell", command="until [ -e ready ]; do sleep .05; done", timeout=30),
        call("background_input", id=1, text="quinc\xe9\n"),
        call("shell", command="until [ -s name ]; do sleep .05; done", timeout=30),
        call("background_input", id=1, text="\x03"),
        call("shell", command="until [ -e interrupted ]; do sleep .05; done", timeout=30),
        call("background_input", id=1, text="\n"),
        call("background_output", id=1, wait=60),
        call("background_input", id=1, text="late\n"),
    ]
    run = await project.run(*steps, mode=mode)
    assert project.read("name").decode() == "quinc\xe9\n"
    assert "exit status 7" in run.outputs[-2]
    assert "did not read" in run.outputs[-1]


async def test_input_needs_a_terminal_and_outside_the_sandbox_an_approval(project):
    steps = call("shell", command="sleep 300", background=True), call("background_input", id=1, text="a")
    assert "tty=true" in (await project.run(*steps)).outputs[1]
    run = await project.run(*steps, mode="edits", config={"permissions": {"allow": ["shell(sleep *)"]}})
    assert [result.refused for result in run.results] == [False, True]
