import asyncio
import json

from pygent.events import Result
from pygent.messages import AssistantMessage, ToolCall, Usage, UserMessage
from pygent.session.models import Session
from pygent.session.replay import steps_of
from pygent.session.usage import OUTCOME_RECORD, UsageCounter
from pygent.testing import call
from tests.support.inline import pygent


def test_a_replay_has_the_runs_events_and_changes_nothing(project):
    steps = [call("create_file", path="a", content="x"), call("shell", command="touch b; false"), "Never said."]
    run = asyncio.run(project.run(*steps, config={"limits": {"max_steps": 2}}))
    for name in "ab":
        (project.root / name).unlink()
    before = {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}
    done = pygent("replay", run.result.session_id[:6], "--json")

    kinds = ("session", "message", "reply", "tool_call", "tool_result", "result")
    live = [json.loads(json.dumps(event.to_dict())) for event in run.events if event.type in kinds]
    assert (done.returncode, [json.loads(line) for line in done.stdout.splitlines()]) == (0, live)
    assert live[-1]["status"] == "limit"
    assert before == {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}


def test_a_fork_continues_from_its_step_with_another_model(project, server):
    session = asyncio.run(project.run(call("list_files"), "The first ending.")).result.session_id
    forked = pygent("replay", session, "--fork", "2").stdout.strip()
    pygent("-p", "Go on.", "--resume", forked, *server.flags)
    assert [message["role"] for message in server.requests[0]["messages"][1:]] == ["user", "assistant", "tool", "user"]
    assert pygent("replay", session).stdout == "The first ending.\n"
    for arguments, words in [([session, "--fork", "0"], "steps 1 to 3"), (["nope"], "sessions list")]:
        done = pygent("replay", *arguments)
        assert (done.returncode, words in done.stderr) == (2, True)


def test_a_session_cut_off_by_a_crash_still_ends_with_a_result():
    session = Session()
    session.add(UserMessage("Go"))
    session.add(AssistantMessage("", (ToolCall("1", "shell"),)))
    *_, lost, result = steps_of(session)[-1].events
    assert (lost.ok, type(result), result.status) == (False, Result, "interrupted")


def test_a_sessions_spending_counts_more_than_its_replies():
    session = Session()
    session.add(AssistantMessage("Delegated.", usage=Usage(10, 1, cost=1)))
    session.record(OUTCOME_RECORD, {"usage": {"input_tokens": 30, "output_tokens": 3, "cost": 3}})
    session.add(AssistantMessage("Cut off by a crash.", usage=Usage(5, 1, cost=0.5)))
    counter = UsageCounter()
    counter.catch_up(session)
    assert counter.total == Usage(35, 4, cost=3.5)
