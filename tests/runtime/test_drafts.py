"""Drafts and attempts that an agent runs in child processes."""

import asyncio
import json

import pytest

from pygent import Agent, Settings
from pygent.errors import UsageError
from pygent.events import Result, ToolStarted
from pygent.runtime.ranking import Attempt
from pygent.testing import call
from tests.support.drafts import require_namespaces
from tests.support.project import until
from tests.support.server import HttpError


@pytest.fixture
def make_agent(project, server):
    require_namespaces(project)
    project.write("value", "wrong\n")

    def make(mode="unrestricted", limits=None, **options):
        llm = {"model": "openai/gpt-4o", "base_url": server.url}
        sections = {"permissions": {"mode": mode}, "project": {"test_command": "grep -q right value"}}
        return Agent(Settings.load(project.root, llm=llm, limits=limits or {}, **sections), **options)

    return make


def write(text):
    return call("create_file", path="value", content=f"{text}\n", overwrite=True)


def by_model(steps, comparison="Done."):
    def answer(request):
        if not request.get("tools"):
            return comparison
        return "Done." if request["messages"][-1]["role"] == "tool" else steps[request["model"]]

    return answer


async def test_a_drafts_approval_goes_to_the_parent_and_its_apply_can_be_undone(project, server, make_agent):
    asked = []

    async def approve(request):
        asked.append(request)
        return request.name == "create_file"

    server.steps = [write("right")]
    async with make_agent("ask", approval_callback=approve) as agent:
        draft = await agent.drafts.start("Fix the value.")
        with pytest.raises(UsageError, match="still working"):
            await agent.apply_draft(draft.name)
        result = await draft.wait()
        assert (result.draft, result.files_changed, project.read("value")) == ("fix-value", ["value"], b"wrong\n")
        assert ("in draft fix-value" in asked[0].reason, "+right" in asked[0].diff) == (True, True)
        await agent.apply_draft(draft.name)
        assert project.read("value") == b"right\n"
        await agent.undo()
        assert project.read("value") == b"wrong\n"
        await agent.drafts.discard(draft.name, force=True)
        assert [summary.id for summary in agent.store.summaries()].count(result.session_id) == 1


async def test_a_draft_can_be_interrupted_and_continued_after_its_process_dies(project, server, make_agent):
    server.steps = [call("shell", command="sleep 60"), call("shell", command="kill -9 $PPID"), write("right")]
    async with make_agent() as agent:
        draft = await agent.drafts.start("Wait.")
        await until(lambda: any(isinstance(event, ToolStarted) for event in draft.events))
        draft.interrupt()
        first = await draft.wait()
        await draft.send("Crash.", is_task=True)
        assert (first.status, (await draft.wait()).status) == ("interrupted", "failed")
        await draft.send("Again.", is_task=True)
        assert (await draft.wait()).session_id == first.session_id


async def test_closing_the_agent_stops_its_drafts(project, server, make_agent):
    server.steps = [call("shell", command="sleep 60")]
    async with make_agent() as agent:
        draft = await agent.drafts.start("Wait.")
        await until(lambda: any(isinstance(event, ToolStarted) for event in draft.events))
    assert (draft.result.status, "open" in await asyncio.wait_for(agent.drafts.table(), 30)) == ("interrupted", False)


async def test_attempts_are_ranked_by_verdict_and_then_by_one_comparison(project, server, make_agent):
    steps = {
        "down": HttpError(401, "No."),
        "bad": write("no"),
        "long": write("right, at length"),
        "short": write("right"),
    }
    server.answer = by_model(steps, "2, 1\nThe second is shorter.")
    async with make_agent() as agent:
        result = await agent.drafts.attempt("Fix the value.", [f"openai/{name}" for name in steps])
    assert [(one["draft"], one["checks"]) for one in result.attempts] == [
        ("short", "passed"),
        ("long", "passed"),
        ("bad", "failed"),
        ("down", "not_run"),
    ]
    [comparison] = [json.dumps(request["messages"]) for request in server.requests if not request.get("tools")]
    assert ("at length" in comparison, "+no" in comparison, "openai/" in comparison) == (True, False, False)
    assert ("The second is shorter." in result.text, result.usage.input_tokens) == (True, 700)
    assert project.read("value") == b"wrong\n"


async def test_max_cost_covers_all_attempts(project, server, make_agent):
    server.answer = lambda request: call("shell", command=f"echo {len(request['messages'])}")
    async with make_agent(limits={"max_cost": 0.002}) as agent:
        result = await agent.drafts.attempt("Loop.", ["openai/gpt-4o"] * 2)
    assert [one["status"] for one in result.attempts] == ["limit", "limit"]
    assert result.usage.cost == pytest.approx(6 * 0.00035)


def test_a_weakened_test_ranks_below_every_clean_pass():
    weakened = Attempt("a", "m", Result("finished", "", "", checks="passed", tests_weakened=["t.py"]), "diff")
    clean = Attempt("b", "m", Result("limit", "", "", checks="passed", proof="unproven"), "diff")
    assert clean.rank < weakened.rank


async def test_a_draft_that_is_opened_again_continues_with_its_own_model(server, make_agent):
    server.answer = lambda request: "Done."
    async with make_agent() as agent:
        await agent.drafts.attempt("Look.", ["openai/other"])
    async with make_agent() as agent:
        draft = agent.drafts.open("other")
        await draft.send("Look again.", is_task=True)
        await draft.wait()
    assert [request["model"] for request in server.requests] == ["other", "other"]


async def test_the_comparison_of_attempts_counts_in_the_sessions_cost(server, make_agent):
    server.answer = by_model({"gpt-4o": "Hello.", "a": write("right"), "b": write("right too")}, "1, 2")
    async with make_agent() as agent:
        await agent.execute_task("Hello.")
        await agent.drafts.attempt("Fix it.", ["openai/a", "openai/b"])
        assert agent.status.usage.input_tokens == 200
