import sys

import pytest

from pygent.core.features import language_servers
from pygent.events import Notice
from pygent.testing import call
from tests.support.project import Run

PUBLISHER = """
import json, sys
def send(**message):
    body = json.dumps(message)
    print(f"Content-Length: {len(body)}\\r\\n\\r\\n{body}", end="", flush=True)
while header := sys.stdin.buffer.readline():
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1]) + 2))
    if message["method"] == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    elif message["method"] == "textDocument/didOpen":
        file = message["params"]["textDocument"]
        found = [{"message": word, "range": {"start": {"line": 0}}} for word in file["text"].split()]
        send(method="textDocument/publishDiagnostics", params={"uri": file["uri"], "diagnostics": found})
"""


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(language_servers, "DIAGNOSTICS_SECONDS", 60)


async def run_with(project, *steps, command=None, trusted=True, **options):
    config = {"lsp": {"own": {"command": command, "extensions": ["txt"]}}} if command else {}
    agent = project.agent(*steps, config=config, **options)
    agent.parts.settings.provenance.trusted = trusted
    async with agent:
        return Run([event async for event in agent.stream("Go.")], [])


def edit(path, old, new):
    return call("edit_file", path=path, old_string=old, new_string=new)


async def test_ty_reports_only_the_errors_that_an_edit_adds(project):
    project.write("a.py", "old_unknown\nx = 1\n")
    edits = ("x = 1", "x = new_unknown"), ("new_unknown", "2"), ("x = 2", "x = (2")
    run = await run_with(project, *(edit("a.py", old, new) for old, new in edits))
    assert "a.py:2" in run.outputs[0].partition("New errors, from ty")[2]
    assert "old_unknown" not in run.outputs[0].partition("New errors")[2]
    assert "New errors" not in run.outputs[1] + run.outputs[2]
    assert "Syntax error" in run.outputs[2]


async def test_ty_finds_and_renames_by_meaning_and_sees_changes_made_by_commands(project):
    project.write("calc.py", "def add(a, b):\r\n    return a + b\r\n")
    project.write("use.py", "from calc import add\nprint('😀', add(1, 2), set().add)\n")
    place = {"path": "use.py", "line": 2, "symbol": "add"}
    run = await run_with(
        project,
        call("lsp_definition", **place),
        call("shell", command="echo 'import calc; calc.add(3, 4)' > late.py"),
        call("lsp_references", **place),
        call("lsp_definition", **place | {"line": 9}),
        call("lsp_rename", **place, new_name="not a name"),
        call("lsp_rename", path="calc.py", line=1, symbol="add", new_name="plus"),
    )
    assert run.oks == [True, True, True, False, False, True], run.outputs
    assert run.outputs[0] == "calc.py:1: def add(a, b):"
    assert "late.py:1" in run.outputs[2]
    assert "It is on: 1, 2" in run.outputs[3]
    assert "New errors" not in run.outputs[5]
    assert project.read("calc.py") == b"def plus(a, b):\r\n    return a + b\r\n"
    assert project.read("use.py").decode() == "from calc import plus\nprint('😀', plus(1, 2), set().add)\n"
    assert b"calc.plus" in project.read("late.py")


async def test_a_server_that_publishes_its_diagnostics_is_heard(project):
    project.write("a.txt", "old fine\n")
    steps = edit("a.txt", "fine", "wrong"), call("lsp_definition", path="a.txt", line=1, symbol="old")
    run = await run_with(project, *steps, command=[sys.executable, "-c", PUBLISHER])
    assert run.outputs[0].endswith("New errors, from own:\na.txt:1: wrong")
    assert "does not offer definition" in run.outputs[1]


@pytest.mark.parametrize("command", [["no-such-server"], ["false"], ["sh", "-c", r"printf 'x\r\n\r\n'; sleep 600"]])
async def test_a_missing_or_broken_server_is_told_of_once_and_edits_continue(project, command):
    project.write("a.txt", "one\n")
    question = call("lsp_definition", path="a.txt", line=1, symbol="three")
    run = await run_with(project, edit("a.txt", "one", "two"), edit("a.txt", "two", "three"), question, command=command)
    assert run.oks == [True, True, False]
    assert sum(isinstance(event, Notice) and "language server" in event.text for event in run.events) == 1


async def test_a_silent_server_holds_up_no_edit(project, monkeypatch):
    monkeypatch.setattr(language_servers, "DIAGNOSTICS_SECONDS", 0.1)
    project.write("a.txt", "one\n")
    run = await run_with(project, edit("a.txt", "one", "two"), edit("a.txt", "two", "three"), command=["sleep", "600"])
    assert run.oks == [True, True]


async def test_no_server_starts_in_an_untrusted_project(project):
    project.write("a.txt", "one\n")
    steps = edit("a.txt", "one", "two"), call("lsp_definition", path="a.txt", line=1, symbol="two")
    run = await run_with(project, *steps, command=["touch", "started"], trusted=False)
    assert "pygent trust" in run.outputs[1]
    assert not (project.root / "started").exists()


LOADING = """
import json, sys, threading
def send(**message):
    body = json.dumps(message)
    print(f"Content-Length: {len(body)}\\r\\n\\r\\n{body}", end="", flush=True)
def progress(kind):
    global is_loaded
    is_loaded = kind == "end"
    send(method="$/progress", params={"token": 1, "value": {"kind": kind}})
while header := sys.stdin.buffer.readline():
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1]) + 2))
    if message["method"] == "initialize":
        progress("begin")
        send(id=message["id"], result={"capabilities": {"referencesProvider": True}})
        threading.Timer(1.5, progress, ["end"]).start()
    elif message["method"] == "textDocument/references":
        place = {"uri": message["params"]["textDocument"]["uri"], "range": {"start": {"line": 0, "character": 0}}}
        send(id=message["id"], result=[place] * is_loaded)
"""


async def test_a_question_waits_until_the_server_has_loaded_the_project(project):
    project.write("a.txt", "word\n")
    question = call("lsp_references", path="a.txt", line=1, symbol="word")
    run = await run_with(project, question, command=[sys.executable, "-c", LOADING])
    assert "a.txt:1" in run.outputs[0]
