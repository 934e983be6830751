from pygent.core.features.planning import PLAN_MODE, WORK_MODE
from pygent.events import PlanUpdated
from pygent.testing import call


async def test_the_plan_is_shown_and_stored(project):
    steps = ["Read", {"step": "Write", "status": "completed"}]
    async with project.agent(call("update_plan", steps=steps)) as agent:
        events = [event async for event in agent.stream("Go.") if isinstance(event, PlanUpdated)]
    plan = [{"step": "Read", "status": "pending"}, {"step": "Write", "status": "done"}]
    assert events == [PlanUpdated(plan)]
    assert [entry.data for entry in agent.parts.session.branch if entry.type == "plan"] == [{"steps": plan}]


async def test_an_unknown_status_names_the_known_ones(project):
    run = await project.run(call("update_plan", steps=[{"step": "Read", "status": "soon"}]))
    assert run.oks == [False]
    assert "in_progress" in run.outputs[0]


async def test_the_model_is_told_of_each_change_of_mode_once_and_the_prompt_holds_still(project):
    async with project.agent(mode="plan") as agent:
        await agent.execute_task("Plan it.")
        await agent.execute_task("More detail.")
    async with project.agent(mode="edits", resume=True) as resumed:
        await resumed.execute_task("Go.")
        await resumed.execute_task("Go on.")
    last = resumed.parts.provider.requests[-1].messages
    assert [message.text for message in last if getattr(message, "automatic", False)] == [PLAN_MODE, WORK_MODE]
    assert last[0] == agent.parts.provider.requests[0].messages[0]
