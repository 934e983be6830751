import json
import os

import pytest

from pygent.testing import call
from tests.support.server import HttpError


def test_standard_output_holds_only_the_answer(project, server):
    server.steps = [call("list_files"), "The answer."]
    done = project.cli("-p", "why", "-C", str(project.root), *server.flags, input="the log", cwd=project.home)
    assert (done.returncode, done.stdout) == (0, "The answer.\n")
    assert "list_files" in done.stderr
    assert server.requests[0]["messages"][-1]["content"] == "why\n\nthe log"


def test_a_silent_open_input_does_not_hang_it(project, server):
    reader, writer = os.pipe()
    assert project.cli("-p", "- a task with a dash", *server.flags, stdin=reader).stdout == "Done.\n"
    os.close(reader)
    os.close(writer)


def test_json_events_and_resuming(project, server):
    server.steps = [call("list_files"), "The word is quince."]
    events = [json.loads(line) for line in project.cli("-p", "undo", "--json", *server.flags).stdout.splitlines()]
    kinds = [event["type"] for event in events]
    assert (kinds[0], kinds[-1]) == ("session", "result")
    assert kinds.index("tool_call") < kinds.index("tool_result")
    assert events[0]["id"] in project.cli("sessions", "list").stdout
    for flags in (["--resume", events[0]["id"]], ["--continue"]):
        project.cli("-p", "which word?", *flags, *server.flags)
        assert "quince" in json.dumps(server.requests[-1])


def test_a_refused_key_exits_1(project, server):
    server.steps = [HttpError(401, "Wrong key.")]
    done = project.cli("-p", "hello", *server.flags)
    assert (done.returncode, done.stdout) == (1, "")
    assert "API key" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-p", "hello", "--resume", "nope"], "sessions list"),
        (["-p", "hello", "-C", "nowhere"], "not a folder"),
        (["-p", "hello", "--mode", "wild"], "permissions.mode"),
        (["-p"], "no task"),
        (["fix it"], "needs a terminal"),
    ],
)
def test_wrong_usage_exits_2_with_the_mend(project, server, args, message):
    done = project.cli(*args, *server.flags)
    assert done.returncode == 2
    assert message in done.stderr
