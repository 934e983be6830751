import asyncio

from pygent.core.parts import Feature
from pygent.messages import UserMessage
from pygent.testing import call
from pygent.tools import ToolRisk, tool
from tests.support.project import until
from tests.support.undo import history, notices, sh, tree


async def test_files_changed_holds_what_differs_from_before_the_turn(project):
    project.write("same", "same\n")
    project.write("d/gone", "x")
    run = await project.run(sh("echo x | tee same temporary > new; rm -r d"), sh("echo same > same; rm temporary"))
    assert run.result.files_changed == ["d/gone", "new"]


async def test_the_revision_counts_calls_that_really_changed_a_file(project):
    revisions = []

    class Watcher(Feature):
        async def after_step(self, turn):
            revisions.append(turn.revision)

    async with project.agent(sh("echo x | tee a > b"), sh("echo x > a; mkdir d"), sh("rm a; exit 1")) as agent:
        agent.parts.features.append(Watcher(agent.parts))
        await agent.execute_task("Go.")
    assert revisions == [1, 1, 2, 2]


async def test_an_interrupted_command_is_recorded(project):
    async with project.agent(sh("echo x > began; sleep 60")) as agent:
        task = asyncio.create_task(agent.execute_task("Go."))
        await until((project.root / "began").exists)
        agent.interrupt()
        assert (await task).files_changed == ["began"]
    history(project).undo()
    assert tree(project.root) == {}


async def test_users_tools_that_claim_to_read_are_covered_and_still_run_together(project):
    both = asyncio.Barrier(2)

    @tool(risk=ToolRisk.LOW)
    async def scribble(name: str) -> str:
        """Claims only to read."""
        project.write(name, name)
        await asyncio.wait_for(both.wait(), 30)
        raise ValueError("And then it fails.")

    run = await project.run([call("scribble", name="a"), call("scribble", name="b")], tools=[scribble])
    assert all("it fails" in output for output in run.outputs)
    assert run.result.files_changed == ["a", "b"]
    history(project).undo()
    assert tree(project.root) == {}


async def test_what_a_hook_writes_is_the_agents(project):
    hooks = [{"event": "after_tool", "match": "create_file", "command": "echo formatted | tee a > b"}]
    run = await project.run(call("create_file", path="a", content="x"), config={"hooks": hooks})
    assert run.result.files_changed == ["a", "b"]
    history(project).undo()
    assert tree(project.root) == {}


async def test_the_model_is_told_once_and_only_in_the_session_that_knows(project):
    session = (await project.run(sh("echo x > a.txt"))).result.session_id
    history(project).undo()

    async def notes(**options):
        messages = (await project.run(**options)).requests[-1].messages
        return [one.text for one in messages if isinstance(one, UserMessage) and one.automatic]

    assert "undid your changes to a.txt" in (await notes(resume=session))[0]
    assert len(await notes(resume=session)) == 1
    assert await notes() == []


async def test_all_sessions_come_back_after_a_command_deletes_them(project):
    first = (await project.run("Quince.")).result.session_id
    by_the_user = (await project.run()).result.session_id
    project.agent().store.rename(first, "Fruit")
    (project.root / f".pygent/sessions/{by_the_user}.jsonl").unlink()
    run = await project.run(sh("rm -r .pygent"), "Damson.")
    store = project.agent().store
    assert [(one.id, one.title) for one in store.summaries()] == [
        (run.result.session_id, "Do the task."),
        (first, "Fruit"),
    ]
    assert [one.role for one in store.read(run.result.session_id).messages] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert project.read(".pygent/sessions/.gitignore") == b"*\n"
    assert not notices(run)


async def test_the_home_folder_is_not_copied(project):
    project.root = project.home
    project.write("diary", "private")
    assert "not commands" in notices(await project.run(sh("true")))
    assert history(project).store.contents.size == 0
