import asyncio
from itertools import pairwise

from pygent.events import Result, ToolStarted
from pygent.messages import ToolMessage
from pygent.testing import call
from pygent.tools import ToolRisk, tool


async def test_a_task_runs_to_its_result(project):
    project.write("calc.py", "x = 1\n")
    run = await project.run(
        call("read_file", path="calc.py"),
        call("edit_file", path="calc.py", old_string="1", new_string="2"),
        call("create_file", path="scratch.txt", content="x"),
        call("delete_file", path="scratch.txt"),
        "Changed it.",
    )
    assert run.oks == [True] * 4
    assert (run.result.status, run.result.text, run.result.steps) == ("finished", "Changed it.", 5)
    assert run.result.files_changed == ["calc.py"]
    for earlier, later in pairwise(run.requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.tools == earlier.tools


async def test_errors_go_back_to_the_model_and_the_run_continues(project):
    @tool
    def boom():
        raise RuntimeError("out of cheese")

    run = await project.run(call("boom"), call("read_fil", path="a"), call("read_file", pth="a"), tools=[boom])
    assert run.oks == [False] * 3
    assert "out of cheese" in run.outputs[0]
    assert 'Did you mean "read_file"?' in run.outputs[1]
    assert "path: Field required" in run.outputs[2]
    assert run.result.status == "finished"


async def test_reads_run_together_and_results_keep_call_order(project):
    second_ran = asyncio.Event()

    @tool(risk=ToolRisk.LOW)
    async def first():
        await asyncio.wait_for(second_ran.wait(), 10)
        return "one"

    @tool(risk=ToolRisk.LOW)
    async def second():
        second_ran.set()
        return {"two": 2}

    run = await project.run([call("first"), call("second")], tools=[first, second])
    assert [message.text for message in run.requests[-1].messages[-2:]] == ["one", '{"two": 2}']


async def test_an_interrupt_gives_every_call_a_result_and_the_conversation_continues(project):
    async with project.agent([call("shell", command="sleep 60"), call("shell", command="touch no")], "Back.") as agent:
        async for event in agent.stream("go"):
            if isinstance(event, ToolStarted):
                agent.interrupt()
        assert (event.status, event.exit_code) == ("interrupted", 130)
        results = [entry.message for entry in agent.parts.session.branch if isinstance(entry.message, ToolMessage)]
        assert ["Interrupted" in result.text for result in results] == [True, True]
        assert not (project.root / "no").exists()
        assert (await agent.execute_task("again")).text == "Back."


async def test_an_interrupt_before_the_turn_begins_still_gives_a_result(project):
    async with project.agent(call("shell", command="sleep 60")) as agent:
        agent.send("go")
        agent.interrupt()
        while not isinstance(event := await agent.parts.events.get(), Result):
            pass
        assert event.status == "interrupted"
        assert not agent.parts.inbox


async def test_a_message_sent_during_work_reaches_the_next_step(project):
    def reply(_request):
        agent.send("one more thing")
        return "First."

    async with project.agent(reply, "Second.") as agent:
        assert (await agent.execute_task("go")).text == "Second."
        assert agent.parts.provider.requests[-1].messages[-1].text == "one more thing"
