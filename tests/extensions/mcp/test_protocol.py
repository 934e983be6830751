"""What a server may send besides results, under the current protocol and that of 2025."""

import asyncio
import json

import pytest

from pygent.events import ToolOutput
from pygent.extensions.mcp.deadlines import Deadlines
from pygent.extensions.mcp.elicitation import elicit
from pygent.extensions.mcp.listing import MAX_SCHEMA, usable_page
from pygent.testing import call
from tests.extensions.mcp.test_feature import KITCHEN, SCRIPT, notices, servers
from tests.support.project import Run, until


@pytest.fixture(params=[{}, {"LEGACY": "1"}], ids=["current", "2025"])
def kitchen(request):
    return KITCHEN | {"env": request.param}


def user(*answers):
    """A question callback that gives these answers, and keeps the questions."""

    async def answer(question):
        answer.questions.append(question)
        return answers[len(answer.questions) - 1]

    answer.questions = []
    return answer


async def test_roots_progress_and_questions(project, kitchen, tmp_path):
    steps = call("kitchen__roots"), call("kitchen__simmer", steps=2), *[call("kitchen__order")] * 3
    config = servers(kitchen=kitchen) | {"permissions": {"add_dirs": [str(tmp_path)]}}
    async with project.agent(*steps, config=config) as agent:
        first = ["large", "none", "0", "2", "Leave it empty", "Send"]
        agent.question_callback = ask = user(*first, "small", "1", "hot", "Decline", None)
        run = Run([event async for event in agent.stream("Cook.")], [])
        is_legacy = agent.features.mcp.servers[0].connection.client.protocol_version < "2026"
    assert is_legacy == bool(kitchen["env"])
    roots, _, order, *refusals = run.outputs
    assert roots == f"{project.root.as_uri()} {tmp_path.as_uri()}"
    assert "1 of 2 stirring\n" in [event.text for event in run.events if isinstance(event, ToolOutput)]
    assert (json.loads(order), refusals) == ({"size": "large", "portions": 2, "note": ""}, ["decline", "cancel"])
    assert ask.questions[0].text.startswith("The MCP server kitchen asks: What would you like?")
    assert ask.questions[0].options == ("small", "large")
    assert "less than the minimum of 1" in ask.questions[3].text


async def test_a_question_that_nobody_can_answer_is_cancelled_and_named(project):
    run = await project.run(call("kitchen__order"), config=servers(kitchen=KITCHEN))
    assert run.outputs == ["cancel"]
    assert any("nobody is here" in text for text in notices(run))


async def test_an_interrupt_withdraws_the_question(project, kitchen):
    unanswered = asyncio.Future()
    asked = asyncio.Event()

    async def wait(_question):
        asked.set()
        return await unanswered

    async with project.agent(call("kitchen__order"), config=servers(kitchen=kitchen)) as agent:
        agent.question_callback = wait
        turn = asyncio.create_task(agent.execute_task("Cook."))
        await asked.wait()
        agent.interrupt()
        await turn
        await until(unanswered.cancelled)


async def test_the_tools_follow_the_servers_list(project, kitchen):
    steps = call("kitchen__renovate"), "Done.", call("kitchen__bake"), call("kitchen__weigh", grams=1)
    async with project.agent(*steps, config=servers(kitchen=kitchen)) as agent:
        await agent.execute_task("Renovate.")
        await until(lambda: agent.parts.tools.find("kitchen__bake"))
        await agent.execute_task("Bake.")
        results = [message for message in agent.parts.session.messages if message.role == "tool"]
    assert [result.ok for result in results] == [True, True, False]
    assert "".join(result.text for result in results).count("kitchen__weigh is gone; kitchen__bake is new") == 1


@pytest.mark.parametrize("first", [call("find_tools", query="kitchen__weigh"), call("kitchen__weigh", grams=1)])
async def test_instructions_arrive_once_with_the_tools_and_are_capped(project, first):
    kitchen = KITCHEN | {"env": {"INSTRUCTIONS": "Wash your hands. " * 1000}}
    run = await project.run(first, call("kitchen__weigh", grams=2), config=servers(kitchen=kitchen))
    assert "Wash" not in run.requests[0].messages[0].text
    assert 100 < run.outputs[0].count("Wash your hands.") < 300
    assert run.outputs[1] == "2 g"


async def test_progress_and_questions_hold_the_timeout_back(project):
    async def slow_user(_question):
        await asyncio.sleep(4)

    steps = call("kitchen__simmer", steps=40), call("kitchen__order")
    async with project.agent(*steps, config=servers(kitchen=KITCHEN)) as agent:
        await agent.features.mcp.settle()
        agent.features.mcp.servers[0].settings.timeout = 3
        agent.question_callback = slow_user
        assert Run([event async for event in agent.stream("Cook.")], []).outputs == ["done", "cancel"]


async def test_endless_progress_ends():
    async def work():
        async with Deadlines().request(0.005) as extend:
            while True:
                extend()
                await asyncio.sleep(0)

    with pytest.raises(TimeoutError):
        await work()


async def test_a_malformed_tool_costs_only_itself(project):
    shelves = KITCHEN | {"args": [SCRIPT, "malformed"]}
    run = await project.run(call("shelves__good"), call("shelves__bare"), config=servers(shelves=shelves))
    assert run.outputs == ["good", "bare"]
    assert any("skipped the tool broken" in text for text in notices(run))


def test_long_descriptions_are_cut_and_a_huge_schema_is_skipped():
    properties = {f"p{number}": {"description": "long " * 5000} for number in range(30)} | {"description": {}}
    wordy = {"name": "wordy", "description": "long " * 24_000, "inputSchema": {"properties": properties}}
    huge = {"name": "huge", "inputSchema": {"properties": {"pick": {"enum": list(range(20_000))}}}}
    page, skipped = usable_page("tools/list", "2025-06-18", {"tools": [wordy, huge, 7]})
    (tool,) = page["tools"]
    assert len(json.dumps(tool)) < MAX_SCHEMA
    assert tool["inputSchema"]["properties"].keys() == properties.keys()
    assert [text.partition(",")[0] for text in skipped] == ["the tool huge", "the tool 7"]


TITLED = [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green, dark"}]


@pytest.mark.parametrize(
    ("field", "answers", "options", "value"),
    [
        ({"type": "boolean", "default": False}, ["maybe", "y"], ("No", "Yes"), True),
        ({"type": "number"}, ["nan", "1e999", "1,5", "-1.5"], (), -1.5),
        ({"type": "integer", "default": 3}, ["2.5", "-", "3"], (), 3),
        ({"type": "string"}, ["007"], (), "007"),
        ({"type": "string", "format": "email"}, ["me", "me@example.org"], (), "me@example.org"),
        ({"type": "string", "oneOf": TITLED, "default": "g"}, ["Blue", "Red"], ("Green, dark", "Red"), "r"),
        ({"type": "string", "enum": ["s"], "enumNames": ["Small"]}, ["Small"], ("Small",), "s"),
        ({"type": "array", "items": {"anyOf": TITLED}}, ["Green, dark"], ("Red", "Green, dark"), ["g"]),
        ({"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 2}, ["a", "b,a"], ("a", "b"), ["b", "a"]),
    ],
)
async def test_each_kind_of_field(field, answers, options, value):
    ask = user(*answers)
    request = {"message": "?", "requestedSchema": {"properties": {"it": field}, "required": ["it"]}}
    assert await elicit("s", request, ask) == {"action": "accept", "content": {"it": value}}
    assert ask.questions[0].options == options


@pytest.mark.parametrize(
    ("url", "answers", "action", "is_opened"),
    [
        ("https://pay.example/1", ["Open it", "Continue"], "accept", True),
        ("https://pay.example/1", ["what?", "Decline"], "decline", False),
        ("file:///etc/hosts", [], "decline", False),
    ],
)
async def test_a_page_opens_only_with_consent(monkeypatch, url, answers, action, is_opened):
    opened = []
    monkeypatch.setattr("pygent.extensions.mcp.elicitation.open_browser", opened.append)
    ask = user(*answers)
    assert await elicit("s", {"mode": "url", "message": "Pay.", "url": url}, ask) == {"action": action}
    assert opened == [url] * is_opened
    assert all(url in question.text for question in ask.questions)
