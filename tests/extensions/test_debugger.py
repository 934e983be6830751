import asyncio
import json

import pytest

from pygent import Agent, Settings
from pygent.errors import UsageError
from pygent.extensions.stops import Breakpoint, Resume
from pygent.testing import call
from tests.support.project import until
from tests.support.server import HttpError


class User:
    """Gives these answers in order, and then continues."""

    def __init__(self, *answers):
        self.answers, self.stops = list(answers), []

    async def __call__(self, stop):
        self.stops.append(stop)
        return self.answers.pop(0) if self.answers else None

    @property
    def places(self):
        return [f"{stop.point} {stop.call.name if stop.call else ''}".strip() for stop in self.stops]


def at(*breakpoints, **sections):
    return {"debug": {"breakpoints": list(breakpoints)}, **sections}


def create(path):
    return call("create_file", path=path, content="x")


async def test_stepping_stops_everywhere_until_the_user_continues(project):
    user = User(*[Resume("step")] * 3)
    run = await project.run(call("list_files"), create("a"), config={"debug": {"step": True}}, debug_callback=user)
    assert user.places == ["request", "before list_files", "after list_files", "request"]
    assert [user.stops[0].request, user.stops[3].request] == run.requests[:2]
    assert json.loads(user.stops[3].text)["messages"][-1]["content"] == run.outputs[0]


@pytest.mark.parametrize(
    ("where", "places"),
    [
        ("shell", ["before shell"] * 2),
        ("shell(git *)", ["before shell"]),
        ("After: create_*", ["after create_file"] * 2),
        ("before:write(src/**)", ["before create_file"]),
        ("after:read_file", ["error read_file"]),
        ("error", ["error read_file"]),
        ("error:shell", []),
    ],
)
async def test_a_breakpoint_stops_where_it_says(project, where, places):
    commands = [call("shell", command=line) for line in ("echo git status", "true && git --version")]
    steps = [create("a"), create("src/b"), *commands, call("read_file", wrong=1)]
    await project.run(steps, config=at(where), debug_callback=(user := User()))
    assert user.places == places


@pytest.mark.parametrize("text", ["", "request:shell", "during:shell", "before shell", "shel(ls)"])
def test_a_wrong_breakpoint_is_refused(text):
    with pytest.raises(UsageError):
        Breakpoint.parse(text)


async def test_changed_arguments_are_validated_and_pass_the_gate(project):
    user = User(*(Resume(arguments=new) for new in (create("b").arguments, create("locked").arguments, {"no": 1})))
    config = at("create_file", permissions={"deny": ["write(locked)"]})
    run = await project.run([create("a")] * 3, config=config, debug_callback=user)
    assert (run.oks, run.result.files_changed) == ([True, False, False], ["b"])
    assert run.results[1].refused
    assert "The user changed the arguments" in run.outputs[0]


async def test_calls_can_be_skipped_and_results_replaced(project):
    user = User(Resume("skip"), Resume("skip", result="Pretend."), Resume(), Resume(result="Changed."))
    run = await project.run([create("a"), create("b"), create("c")], config=at("before", "after"), debug_callback=user)
    assert (run.oks, run.result.files_changed) == ([False, True, True], ["c"])
    assert [message.text for message in run.requests[1].messages[-2:]] == ["Pretend.", "Changed."]


async def test_a_skipped_request_is_never_sent(project):
    run = await project.run(config=at("request"), debug_callback=User(Resume("skip")))
    assert (run.result.status, run.requests) == ("limit", [])


async def test_a_failed_request_can_be_retried(project, server):
    server.steps = [HttpError(401, "Wrong key."), "Better."]
    settings = Settings.load(**at("error", llm={"model": "openai/scripted", "base_url": server.url}))
    async with Agent(settings, debug_callback=(user := User(Resume("retry")))) as agent:
        assert (await agent.execute_task("Go")).text == "Better."
    assert "Wrong key" in user.stops[0].text


@pytest.mark.parametrize("point", ["before", "after"])
async def test_an_interrupt_at_a_stop_gives_every_call_a_result_with_no_more_stops(project, point):
    stops = []

    async def wait(stop):
        stops.append(stop)
        stop.checkpoint("here")
        await asyncio.Event().wait()

    async with project.agent([create("a"), create("b")], config=at(point, "error"), debug_callback=wait) as agent:
        turn = asyncio.create_task(agent.execute_task("Go"))
        await until(lambda: stops)
        agent.interrupt()
        assert ((await turn).status, len(stops)) == ("interrupted", 1)
        assert all("Interrupted" in message.text for message in agent.parts.session.messages[-2:])
        assert agent.parts.session.checkpoints[-1].data["name"] == "here"


async def test_a_checkpoint_made_at_a_result_holds_that_result(project):
    async def at_stop(stop):
        stop.checkpoint("here")

    config = {"debug": {"breakpoints": ["after"]}}
    async with project.agent(call("list_files"), "Done.", config=config, debug_callback=at_stop) as agent:
        await agent.execute_task("Go")
        branch = agent.parts.session.branch
    [place] = [number for number, entry in enumerate(branch) if entry.type == "checkpoint"]
    assert [entry.message.role for entry in branch[:place] if entry.message] == ["user", "assistant", "tool"]
