"""Guided steps, against servers that answer as llama.cpp and Ollama do."""

import json

import pytest

from pygent import Agent, Settings
from pygent.events import TextDelta
from tests.support.project import Run
from tests.support.vendors import ollama
from tests.support.wire_server import chat, refusal, whole


def step(tool, **arguments):
    return chat(json.dumps({"thought": f"Next, {tool}.", "tool": tool, "arguments": arguments}))


def offered(request):
    choices = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return [choice["properties"]["tool"]["const"] for choice in choices]


@pytest.fixture
def run(project, wire):
    async def run(*answers, size=3e9, task="Change a.txt.", config=None, **llm):
        wire.pages["/models"] = whole({"data": [{"id": "local.gguf", "meta": {"n_ctx": 8192, "n_params": int(size)}}]})
        wire.answers = list(answers)
        llm = {"model": "openai/local", "base_url": wire.url} | llm
        permissions = {"mode": "unrestricted"} | (config or {})
        async with Agent(Settings.load(project.root, llm=llm, permissions=permissions)) as agent:
            return Run([event async for event in agent.stream(task)], wire.requests)

    project.write("a.txt", "one\n")
    return run


APPEND = {"path": "a.txt", "old_string": "one", "new_string": "one two"}


async def test_each_reply_is_one_call_and_finishing_gives_a_plain_answer(project, run):
    done = await run(step("edit_file", **APPEND), step("finish", answer="Changed it."))
    assert (project.read("a.txt"), done.result.text, done.result.status) == (b"one two\n", "Changed it.", "finished")
    assert [event.text for event in done.events if isinstance(event, TextDelta)] == ["Next, edit_file.", "Changed it."]
    first, second = done.requests
    assert ("tools" in first, {"edit_file", "finish"} <= set(offered(first))) == (False, True)
    assert second["messages"][:2] == first["messages"]
    assert [message["role"] for message in second["messages"]] == ["system", "user", "assistant", "user"]


@pytest.mark.parametrize(
    ("size", "options", "is_guided"),
    [
        (3e9, {"context_window": 9000}, True),
        (30e9, {}, False),
        (30e9, {"guided": True}, True),
        (3e9, {"guided": False}, False),
    ],
)
async def test_it_is_for_small_models_unless_the_setting_says_otherwise(run, size, options, is_guided):
    [request] = (await run(chat("Hello."), size=size, **options)).requests
    assert ("response_format" in request, "one\n" in request["messages"][-1]["content"]) == (is_guided, is_guided)


async def test_the_first_message_has_the_small_named_files_that_may_be_read(project, run):
    files = {"src/deep.py": "DEEP", ".env": "SECRET", "denied.txt": "DENIED", "big.txt": "BIG" * 9000, "other": "OTHER"}
    for name, text in files.items():
        project.write(name, text)
    done = await run(
        chat("Hello."), task="See deep.py, .env, denied.txt and big.txt.", config={"deny": ["read(denied.txt)"]}
    )
    message = done.requests[0]["messages"][-1]["content"]
    assert ([text for text in files.values() if text in message], "other" in message) == (["DEEP"], True)


async def test_a_repeated_call_does_not_run_and_is_withheld_until_only_finishing_is_left(project, run):
    read = step("read_file", path="a.txt")
    done = await run(
        step("edit_file", **APPEND), read, step("edit_file", **APPEND), read, step("finish", answer="Done.")
    )
    assert (project.read("a.txt"), len(done.results)) == (b"one two\n", 2)
    assert ("edit_file" in offered(done.requests[3]), offered(done.requests[4])) == (False, ["finish"])


async def test_a_read_may_be_repeated_after_a_change(run):
    read = step("read_file", path="a.txt")
    assert len((await run(read, step("edit_file", **APPEND), read, step("finish", answer="Done."))).results) == 3


async def test_a_server_without_structured_output_gets_ordinary_requests(run):
    done = await run(refusal(400, "response_format is not supported"), chat("Hello."))
    assert (done.result.text, "tools" in done.requests[1]) == ("Hello.", True)


async def test_ollama_reports_the_size_and_takes_the_schema_as_its_format(run, wire):
    info = {"general.architecture": "small", "small.context_length": 8192, "general.parameter_count": 1_700_000_000}
    wire.pages["/api/show"] = whole({"capabilities": ["completion", "tools"], "model_info": info})
    reply = json.dumps({"thought": "", "tool": "finish", "arguments": {"answer": "Yes."}})
    done = await run(ollama({"content": reply}), model="ollama/small")
    assert (done.result.text, "anyOf" in done.requests[0]["format"]) == ("Yes.", True)


async def test_an_edit_with_no_old_text_adds_to_the_end(project, run):
    done = await run(step("edit_file", path="a.txt", old_string="", new_string="two"), step("finish", answer="Done."))
    tools = offered(done.requests[0])
    assert (project.read("a.txt"), "delete_file" in tools, "git" in tools) == (b"one\ntwo\n", True, False)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a { x: 1; }", "a { x: 2; }", "a {\n  x: 2;\n}\nb {\n  x: 1;\n}\n"),
        ("a { x: 1; }", "a {}", "a {}\nb {\n  x: 1;\n}\n"),
        ("{ x: 1; }", "{}", "a {\n  x: 1;\n}\nb {\n  x: 1;\n}\n"),
    ],
)
async def test_lines_that_are_written_as_one_match_if_they_are_unique(project, run, old, new, expected):
    project.write("a.txt", "a {\n  x: 1;\n}\nb {\n  x: 1;\n}\n")
    finish = step("finish", answer="Done.")
    await run(step("edit_file", path="a.txt", old_string=old, new_string=new), finish, finish)
    assert project.read("a.txt").decode() == expected


@pytest.mark.parametrize(
    ("first", "reminder"),
    [
        (step("read_file", path="missing"), "Your last step failed"),
        (step("create_file", path="b.py", content="def (\n"), "b.py has a syntax error"),
        (step("read_file", path="denied"), None),
        (step("read_file", path="a.txt"), None),
    ],
)
async def test_a_model_that_stops_at_a_failure_is_sent_back_once(run, first, reminder):
    finish = step("finish", answer="Done.")
    done = await run(first, finish, finish, finish, config={"deny": ["read(denied)"]})
    assert len(done.requests) == (3 if reminder else 2)
    assert not reminder or reminder in done.requests[2]["messages"][-1]["content"]


@pytest.mark.parametrize("name", ["test_a.py", "a.py", "requirements.txt"])
async def test_running_the_tests_is_offered_only_where_there_are_some(project, run, name):
    project.write(name, "")
    finish = step("finish", answer="Done.")
    done = await run(step("create_file", path="b.py", content="b = 1\n"), finish, finish)
    has_tests = name == "test_a.py"
    assert len(done.requests) == 2 + has_tests
    assert ("run_tests" in offered(done.requests[0])) == has_tests


async def test_nothing_is_added_to_a_file_that_the_model_has_not_seen(project, run):
    project.write("unseen", "x\n")
    finish = step("finish", answer="Done.")
    done = await run(step("edit_file", path="unseen", old_string="", new_string="two"), finish, finish)
    assert (project.read("unseen"), done.oks) == (b"x\n", [False])
