from dataclasses import replace

from pygent.testing import call
from pygent.tools import ToolRisk, tool


@tool(risk=ToolRisk.LOW, deferred=True)
def brew_tea(cups: int) -> str:
    """Boil water and steep leaves."""
    return f"{cups} cups"


def loaded(request):
    return [spec["function"]["name"] for spec in request.tools]


async def test_a_deferred_tool_costs_its_name_until_it_is_found(project):
    run = await project.run(call("find_tools", query="steep some leaves"), tools=[brew_tea])
    first, second = run.requests
    assert "brew_tea" in first.messages[0].text
    assert "brew_tea" not in loaded(first)
    assert loaded(second) == [*loaded(first), "brew_tea"]
    assert second.messages[0] == first.messages[0]


async def test_a_query_that_matches_nothing_lists_what_there_is(project):
    run = await project.run(call("find_tools", query="zzz"), call("brew_tea", cups=2), tools=[brew_tea])
    assert run.oks == [False, True]
    assert "brew_tea" in run.outputs[0]


async def test_a_group_is_one_line_and_is_found_by_its_source(project):
    async with project.agent(call("find_tools", query="kitchen")) as agent:
        agent.parts.tools.groups["kitchen"] = "kitchen: a server"
        for number in range(12):
            agent.parts.tools.add(replace(brew_tea, name=f"pot{number}", source="kitchen"))
        await agent.execute_task("Go.")
    first, second = agent.parts.provider.requests
    assert "kitchen: a server" in first.messages[0].text
    assert "pot1" not in first.messages[0].text
    assert len(loaded(second)) - len(loaded(first)) == 8
    assert "pot11" in second.messages[-1].text
