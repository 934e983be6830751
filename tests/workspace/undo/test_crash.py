"""A real pygent is killed, and the session and undo must both hold."""

import asyncio
import os
import random
import subprocess
from contextlib import suppress

import pytest

from pygent.messages import AssistantMessage, ToolMessage
from pygent.session.models import LOST_RESULT
from pygent.testing import call
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.recorder import Recorder
from pygent.workspace.writing import AtomicWrite
from tests.support.project import PYGENT, until
from tests.support.undo import by_hand, git_state, history, init_repository, sh, tree

STEPS = [
    call("edit_file", path="a.txt", old_string="mine", new_string="edited"),
    sh("rm -r notes; echo x > new.txt"),
    call("create_file", path="deep/er/b.txt", content="b"),
    sh("rm -r .pygent"),
    call("move_file", source="a.txt", destination="moved.txt"),
    sh("for n in 1 2 3 4 5; do echo $n >> moved.txt; sleep 0.005; done"),
    call("delete_file", path="new.txt"),
]
GIT_STEPS = [
    sh("git switch -qc fix; git add -A; sleep 0.05; git commit -qm fix"),
    sh("git branch -D old; git stash drop; sleep 0.05; git tag v1"),
    sh("echo x > a.txt; git stash -q; sleep 0.05; git reset -q --hard main"),
]


def start(project, server, *steps):
    project.write("a.txt", "mine\n").chmod(0o640)
    project.write("notes/n.txt", "notes\n")
    server.steps.extend(steps)
    command = [*PYGENT, "-p", "Remember quince.", "--mode", "unrestricted", *server.flags]
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    return tree(project.root), subprocess.Popen(command, **quiet)


async def kill(child, commands_ended):
    """Commands outlive a killed pygent, so wait until no other process works in the project."""
    child.kill()
    child.wait()
    await until(commands_ended)


@pytest.fixture
def commands_ended(project):
    def ended():
        for pid in os.listdir("/proc"):
            with suppress(OSError):  # The process may end at any moment.
                if pid.isdigit() and int(pid) != os.getpid() and os.readlink(f"/proc/{pid}/cwd") == str(project.root):
                    return False
        return True

    return ended if os.path.isdir("/proc") else lambda: True


@pytest.mark.parametrize("seed", range(len(STEPS)))
async def test_after_a_kill_the_session_resumes_and_undo_works(project, server, commands_ended, seed):
    before, child = start(project, server, *STEPS)
    await until(lambda: len(server.requests) > seed, 120)
    await asyncio.sleep(random.Random(seed).uniform(0, 0.03))
    await kill(child, commands_ended)

    messages = (await project.run(resume=True)).requests[0].messages
    assert messages[1].text == "Remember quince."
    calls = [one.id for message in messages if isinstance(message, AssistantMessage) for one in message.tool_calls]
    results = [message for message in messages if isinstance(message, ToolMessage)]
    assert [result.call_id for result in results] == calls
    assert sum(result.text != LOST_RESULT for result in results) >= seed
    if history(project).undo().plan.kept:
        history(project).undo(force=True)
    assert tree(project.root) == before


async def test_after_a_kill_in_a_command_missing_files_come_back_and_changed_ones_wait(project, server, commands_ended):
    command = "rm -r notes .pygent; echo agent > a.txt; while [ ! -e ~/go ]; do sleep 0.02; done"
    before, child = start(project, server, sh(command))
    await until(lambda: project.read("a.txt") == b"agent\n", 120)
    child.kill()
    project.write(project.home / "go", "")
    await kill(child, commands_ended)
    project.write("a.txt", "mine, after the crash\n")

    assert "a.txt (changed during or after a crash" in project.cli("undo").stdout
    assert (project.read("notes/n.txt"), project.read("a.txt")) == (b"notes\n", b"mine, after the crash\n")
    assert project.cli("undo", "--force").returncode == 0
    assert tree(project.root) == before
    assert project.cli("redo").returncode == 0
    assert project.read("a.txt") == b"mine, after the crash\n"
    assert [summary.title for summary in project.agent().store.summaries()] == ["Remember quince."]


@pytest.mark.parametrize("seed", range(len(GIT_STEPS)))
async def test_after_a_kill_in_git_work_a_forced_undo_restores_the_repository(project, server, commands_ended, seed):
    init_repository(project)
    project.write("a.txt", "committed\n")
    by_hand(project, "git add a.txt; git commit -qm first; git branch old; echo mine > a.txt; git stash -q")
    before, child = start(project, server, *GIT_STEPS)
    state = git_state(project)  # The child is still starting.
    await until(lambda: len(server.requests) > seed, 120)
    await asyncio.sleep(random.Random(seed).uniform(0.02, 0.1))
    await kill(child, commands_ended)
    report = history(project).undo(force=True)
    assert (tree(project.root), git_state(project)) == (before, state), report


def test_a_kill_in_the_middle_of_a_write_leaves_no_temporary_file(project):
    path, before = project.write("a.txt", "mine"), tree(project.root)
    if not (child := os.fork()):
        try:
            Recorder(history(project).store).begin(CallRecord("turn", "Edit", "session", "entry"), [path], scan=False)
            AtomicWrite(path, b"mine", b"edited").__enter__()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert len(tree(project.root)) == 2
    history(project).undo()
    assert tree(project.root) == before
