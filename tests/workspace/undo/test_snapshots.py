"""State that `[[snapshots]]` declares is undone under the same rule as files."""

import asyncio

import pytest

from pygent.events import Notice, ToolFinished
from pygent.testing import call
from tests.support.project import until
from tests.support.undo import history, notices, sh


def declare(project, save="cat ~/db", restore="cat > ~/db", more=""):
    project.user_config(f"[[snapshots]]\nname = 'db'\nsave = '{save}'\nrestore = '{restore}'\n{more}")


@pytest.fixture
def database(project):
    declare(project)
    return project.write(project.home / "db", "mine\n")


async def test_undo_and_redo_restore_a_snapshot(project, database):
    run = await project.run(sh("echo one > ~/db"), sh("echo two > ~/db"))
    assert "changed snapshot db" in run.result.record
    assert "restored  snapshot db" in str(history(project).undo())
    assert database.read_text() == "mine\n"
    history(project).redo()
    assert database.read_text() == "two\n"


async def test_it_is_saved_twice_in_a_turn_with_commands_and_not_in_one_without(project, database):
    declare(project, save="echo >> ~/saves; cat ~/db")
    await project.run(call("create_file", path="a", content="x"))
    await project.run(sh("true"), sh("true"), sh("true"))
    assert (project.home / "saves").read_text() == "\n\n"
    assert len(history(project).store.journal.read()) == 1


async def test_a_snapshot_that_changed_since_is_kept_unless_forced(project, database):
    await project.run(sh("echo agent > ~/db"))
    database.write_text("mine, later\n")
    assert "snapshot db (changed since)" in str(history(project).undo())
    history(project).undo(force=True)
    assert database.read_text() == "mine\n"
    history(project).redo()
    assert database.read_text() == "mine, later\n"


@pytest.mark.parametrize(
    ("save", "more", "reason"),
    [("echo refused >&2; exit 3", "", "exited with 3: refused"), ("sleep 60", "timeout = 0.2", "took too long")],
)
async def test_a_failing_save_is_reported_before_the_command_runs(project, save, more, reason):
    declare(project, save=save, more=more)
    events = [one for one in (await project.run(sh("true"))).events if isinstance(one, Notice | ToolFinished)]
    assert reason in events[-2].text
    assert events[-1].ok


async def test_a_database_that_a_command_starts_is_covered_from_the_next_command(project):
    declare(project)
    await project.run(sh("echo mine > ~/db"), sh("echo agent > ~/db"))
    history(project).undo()
    assert (project.home / "db").read_text() == "mine\n"


async def test_a_database_that_a_turn_destroyed_comes_back_with_force(project, database):
    assert "snapshot db" in notices(await project.run(sh("rm ~/db")))
    assert not history(project).undo().complete
    history(project).undo(force=True)
    assert database.read_text() == "mine\n"


@pytest.mark.parametrize(("restore", "reason"), [("exit 4", "exited with 4"), ("true", "printed something else")])
async def test_a_restore_that_does_not_work_fails_and_can_be_tried_again(project, database, restore, reason):
    declare(project, restore=restore)
    await project.run(sh("echo agent > ~/db"))
    assert reason in history(project).undo().plan.failed["//snapshots/db"]
    declare(project)
    assert history(project).undo().complete
    assert database.read_text() == "mine\n"


async def test_an_interrupt_stops_a_slow_save(project):
    declare(project, save="touch ~/began; sleep 600")
    async with project.agent(sh("touch ran")) as agent:
        task = asyncio.create_task(agent.execute_task("Go."))
        await until((project.home / "began").exists)
        agent.interrupt()
        assert (await task).status == "interrupted"
    assert not (project.root / "ran").exists()


async def test_an_interrupted_turn_can_be_undone(project, database):
    async with project.agent(sh("echo agent > ~/db; touch began; sleep 60")) as agent:
        task = asyncio.create_task(agent.execute_task("Go."))
        await until((project.root / "began").exists)
        agent.interrupt()
        await task
        assert (await agent.undo()).complete
    assert database.read_text() == "mine\n"


async def test_an_untrusted_projects_commands_do_not_run(project):
    project.write(".pygent/config.toml", "[[snapshots]]\nname = 'db'\nsave = 'touch ran'\nrestore = 'true'\n")
    await project.run(sh("true"))
    assert not (project.root / "ran").exists()
