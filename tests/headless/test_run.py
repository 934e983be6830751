import json
import os

import pytest

from pygent.cli import main
from pygent.headless import piped
from pygent.testing import call
from tests.support.server import HttpError


@pytest.fixture
def pygent(server, monkeypatch, capsys):
    """The command in this process, with a standard input that is open and silent. Gives the code and both outputs."""

    def run(*args):
        with pytest.raises(SystemExit) as ending:
            main([*args])
        return ending.value.code, *capsys.readouterr()

    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        monkeypatch.setattr("sys.stdin", stdin)
        monkeypatch.setattr(piped, "INPUT_TIMEOUT", 0.01)
        monkeypatch.setattr(piped, "has_terminal", lambda: False)
        yield run


def test_standard_output_holds_only_the_answer(project, server):
    server.steps = [call("list_files"), "The answer."]
    done = project.cli("-p", "why", "-C", str(project.root), *server.flags, input="the log", cwd=project.home)
    assert (done.returncode, done.stdout) == (0, "The answer.\n")
    assert "list_files" in done.stderr
    assert server.requests[0]["messages"][-1]["content"] == "why\n\nthe log"


def test_a_silent_open_input_does_not_hang_it(project, server, pygent):
    assert pygent("-p", "- a task with a dash", *server.flags)[:2] == (0, "Done.\n")


def test_json_events_and_resuming(project, server, pygent):
    server.steps = [call("list_files"), "The word is quince."]
    events = [json.loads(line) for line in pygent("-p", "undo", "--json", *server.flags)[1].splitlines()]
    kinds = [event["type"] for event in events]
    assert (kinds[0], kinds[-1]) == ("session", "result")
    assert kinds.index("tool_call") < kinds.index("tool_result")
    assert events[0]["id"] in pygent("sessions", "list")[1]
    for flags in (["--resume", events[0]["id"]], ["--continue"]):
        assert pygent("-p", "which word?", *flags, *server.flags)[0] == 0
        assert "quince" in json.dumps(server.requests[-1])


def test_a_refused_key_exits_1(project, server, pygent):
    server.steps = [HttpError(401, "Wrong key.")]
    code, out, err = pygent("-p", "hello", *server.flags)
    assert (code, out) == (1, "")
    assert "API key" in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-p", "hello", "--resume", "nope"], "sessions list"),
        (["-p", "hello", "-C", "nowhere"], "not a folder"),
        (["-p", "hello", "--mode", "wild"], "permissions.mode"),
        (["fix it"], "needs a terminal"),
    ],
)
def test_wrong_usage_exits_2_with_the_fix(project, server, pygent, args, message):
    code, _, err = pygent(*args, *server.flags)
    assert code == 2
    assert message in err


def test_no_task_and_no_input_exits_2(project, server):
    done = project.cli("-p", *server.flags)
    assert (done.returncode, "no task" in done.stderr) == (2, True)
