"""Each change belongs to whoever made it."""

import asyncio
from contextlib import asynccontextmanager

from pygent import Settings
from pygent.testing import call
from pygent.workspace.undo.own_writes import recorded_writes
from tests.support.project import until
from tests.support.undo import by_hand, history, init_repository, notices, sh, tree


@asynccontextmanager
async def during(project, command):
    """Hold a turn's command open while the block runs. Afterwards, the task that it gives has the run."""
    line = f"{command}; touch ~/began; until [ -e ~/go ]; do sleep 0.02; done"
    task = asyncio.create_task(project.run(sh(line), task="Held"))
    await until((project.home / "began").exists)
    try:
        yield task
    finally:
        (project.home / "go").touch()
        await task


async def test_an_undo_during_a_command_is_not_that_commands_work(project):
    init_repository(project)
    project.write("thesis", "mine")
    by_hand(project, "git add .; git commit -qm first")
    await project.run(sh("git rm -q thesis; git commit -qm second"))
    async with during(project, "touch a") as held:
        assert (await asyncio.to_thread(history(project).undo)).complete
    assert held.result().result.files_changed == ["a"]
    history(project).undo()
    assert (list(tree(project.root)), project.git("log", "--format=%s")) == (["thesis"], "first\n")


async def test_a_second_pygents_edit_during_a_command_is_its_own(project):
    async with during(project, "touch a") as held:
        await project.run(call("create_file", path="b", content="b"))
    assert held.result().result.files_changed == ["a"]
    history(project).undo()
    assert list(tree(project.root)) == ["b"]
    history(project).undo()
    assert tree(project.root) == {}


async def test_a_second_pygents_command_is_its_own_and_the_report_mentions_the_overlap(project):
    async with during(project, "touch a") as held:
        second = await project.run(sh("touch b"))
    assert (held.result().result.files_changed, second.result.files_changed) == (["a"], ["b"])
    assert "Another pygent ran a command at the same time" in str(history(project).undo())


async def test_two_pygents_are_told_of_each_other(project, server):
    async with during(project, "true"):
        server.steps.append(sh("true"))
        done = await asyncio.to_thread(project.cli, "-p", "Go.", "--mode", "unrestricted", *server.flags)
    assert "Another pygent (process" in done.stderr
    assert "Another pygent" not in notices(await project.run(sh("true")))


async def test_a_save_during_a_command_is_named_and_redo_brings_it_back(project):
    project.write("notes", "old")
    async with during(project, "true"):
        project.write("notes", "saved")
    assert "notes changed while a command ran. If you saved" in str(history(project).undo())
    history(project).redo()
    assert project.read("notes") == b"saved"


def test_pygents_own_writes_are_one_turn(project):
    paths = [project.write("a", "mine"), project.root / "new/b"]
    before = tree(project.root)
    with recorded_writes(Settings.load(project.root), "Apply", paths):
        for path in paths:
            project.write(path, "applied")
    assert history(project).undo().headline == 'Undid "Apply".'
    assert tree(project.root) == before
