import asyncio
import os
import time

from pygent.testing import call
from pygent.workspace.undo import folders
from pygent.workspace.undo.pruning import prune
from tests.support.undo import history, notices, sh, tree

SMALL = {"storage": {"undo_max_total_mb": 0.1}}


async def test_the_oldest_turns_make_room_for_new_ones(project):
    async with project.agent(config=SMALL) as agent:
        for _ in range(20):
            before = tree(project.root)
            agent.parts.provider.steps.append(sh("head -c 10000 /dev/urandom > f"))
            await agent.execute_task("Write.")
    assert history(project).store.contents.size <= 0.1 * 2**20
    assert 1 < len(history(project).store.journal.read()) < 10
    history(project).undo()
    assert tree(project.root) == before


async def test_old_history_goes_with_its_content(project):
    project.write("f", "an old secret")
    await project.run(sh("echo new > f"))
    prune(history(project, undo_keep_days=1e-9).store)
    assert [path.read_bytes() for path in history(project).store.contents.folder.iterdir()] == [b"new\n"]
    assert history(project).undo().headline == "Nothing to undo."


async def test_a_project_too_large_for_the_store_says_what_it_loses(project):
    project.write("f", os.urandom(200_000))
    run = await project.run(sh("echo x > f; echo x > g"), config=SMALL)
    assert "storage.undo_max_total_mb" in notices(run)
    assert list(history(project).undo().plan.uncovered) == ["f"]
    assert list(tree(project.root)) == ["f"]


async def test_past_the_limit_of_files_only_file_tools_are_covered(project, monkeypatch):
    monkeypatch.setattr(folders, "MAX_PATHS", 1)
    for name in "abc":
        project.write(name, name)
    run = await project.run(sh("true"), call("create_file", path="d", content="d"))
    assert "more than 1 files" in notices(run)
    history(project).undo()
    assert sorted(tree(project.root)) == ["a", "b", "c"]


async def test_two_agents_and_pruning_share_the_store(project):
    project.write("mine", "mine")

    async def work(name):
        async with project.agent() as agent:
            for number in range(8):
                agent.parts.provider.steps.append(call("create_file", path=f"{name}{number}", content=name * number))
                await agent.execute_task("Write.")
                await asyncio.to_thread(prune, history(project).store)

    async with project.agent(sh("true"), "Done.", sh("rm mine")) as third:
        await third.execute_task("Make a baseline.")
        await asyncio.gather(work("a"), work("b"))
        await third.execute_task("Delete.")
    for _ in range(17):
        assert "in part" not in history(project).undo().headline
    assert list(tree(project.root)) == ["mine"]


async def test_the_store_of_a_project_that_is_long_gone_is_removed(project):
    store = history(project).store
    for name, root in (("gone", "/no/such/project"), ("there", project.root)):
        folder = project.write(store.folder.parents[1] / name / "undo/about.json", f'{{"root": "{root}"}}').parent
        os.utime(folder, (0, time.time() - 40 * 86400))
    prune(store)
    assert [(store.folder.parents[1] / name / "undo").exists() for name in ("gone", "there")] == [False, True]


async def test_only_the_user_can_read_the_store(project):
    project.write(".env", "KEY=1")
    await project.run(sh("rm .env"))
    assert {mode & 0o077 for mode, _ in tree(history(project).store.folder).values()} == {0}
