"""The operations of `Agent`, and the slash commands that every front end shares."""

import json

import pytest

from pygent.errors import UsageError
from pygent.events import ToolCalled
from pygent.slash.command import TextUI
from pygent.slash.table import APP_ONLY, built_in, submit
from pygent.testing import call
from tests.support.app import open_app
from tests.support.inline import pygent

CREATE = call("create_file", path="a.txt", content="new")


async def said(agent, text):
    ui = TextUI()
    assert await submit(agent, ui, text) is None
    return "\n".join(text for text, _level in ui.messages)


async def test_a_program_can_undo_and_redo(project):
    async with project.agent(CREATE) as agent:
        await agent.execute_task("Create it.")
        assert (await agent.undo()).complete
        assert not (project.root / "a.txt").exists()
        assert (await agent.redo()).complete
        assert project.read("a.txt") == b"new"


async def test_an_undo_that_keeps_a_file_says_that_it_was_partial(project):
    async with project.agent([CREATE, call("create_file", path="b.txt", content="")]) as agent:
        await agent.execute_task("Create them.")
        project.write("a.txt", "the user's")
        report = await agent.undo()
    assert str(report).startswith('Undid "Create them.", in part.')
    assert not report.complete
    assert (project.read("a.txt"), (project.root / "b.txt").exists()) == (b"the user's", False)


@pytest.mark.parametrize(
    "operation",
    [
        lambda agent: agent.undo(),
        lambda agent: agent.redo(),
        lambda agent: agent.compact(),
        lambda agent: agent.set_model("openai/gpt-4o"),
        lambda agent: submit(agent, TextUI(), "/clear"),
    ],
)
async def test_an_operation_is_refused_during_a_turn(project, operation):
    refused = 0
    async with project.agent(call("shell", command="sleep 30")) as agent:
        async for event in agent.stream("Wait."):
            if isinstance(event, ToolCalled):
                with pytest.raises(UsageError, match="turn"):
                    await operation(agent)
                refused += 1
                agent.set_mode("ask")  # This one is allowed.
                agent.interrupt()
        assert (refused, agent.status.mode) == (1, "ask")


async def test_what_compaction_costs_is_stored_with_the_session(project, server):
    server.steps = ["One.", "Two.", "A summary."]
    pygent_json = ("--json", *server.flags)
    session = json.loads(project.cli("-p", "Hello.", *pygent_json).stdout.splitlines()[-1])["session_id"]
    project.cli("-c", "-p", "Again.", *server.flags)
    assert "now sees a summary" in project.cli("-r", session, "-p", "/compact", *server.flags).stdout
    async with project.agent(resume=session) as agent:
        assert agent.status.usage.input_tokens == 300


def test_a_script_undoes_with_a_slash_command_that_no_file_can_replace(project, server):
    project.write(".pygent/commands/undo.md", "Delete everything.")
    server.steps = [CREATE]
    assert pygent("-p", "Create it.", "--mode", "edits", *server.flags).returncode == 0
    requests = len(server.requests)
    done = pygent("-p", "/undo", *server.flags)
    assert (done.returncode, done.stdout.startswith("Undid"), len(server.requests)) == (0, True, requests)
    assert not (project.root / "a.txt").exists()


@pytest.mark.parametrize(
    ("line", "words"), [("/theme", "only in the terminal app"), ("/effort", "Usage: /effort"), ("/mode x", "no mode")]
)
def test_a_command_that_cannot_run_is_a_usage_error_and_never_a_task(project, server, line, words):
    done = pygent("-p", line, *server.flags)
    assert (done.returncode, words in done.stderr, server.requests) == (2, True, [])


async def test_a_path_is_a_task(project):
    async with project.agent() as agent:
        for text in ("/usr/bin/python is old", "/tmp is full"):
            assert (await submit(agent, TextUI(), text)).message.text == text


async def test_the_commands_that_only_show_something_work_without_a_screen(project):
    async with project.agent(CREATE) as agent:
        await agent.execute_task("Create it.")
        assert "+new" in await said(agent, "/diff")
        assert "tokens" in await said(agent, "/context")
        assert "create_file" in await said(agent, "/tools")
        assert "/rewind" in await said(agent, "/help")
        assert "conversation is back" in await said(agent, "/rewind 1 --both")
        assert (agent.session.messages, (project.root / "a.txt").exists()) == ([], False)


async def test_the_reserved_names_are_those_of_the_apps_own_commands(project):
    async with open_app(project) as user:
        added = user.app.agent.known_prompt_commands
        assert user.app.commands().keys() - built_in().keys() - added.keys() == set(APP_ONLY)


async def test_an_agent_that_takes_over_keeps_the_session_and_the_chosen_mode(project):
    async with project.agent(mode="ask") as first:
        await first.execute_task("Hello.")
        first.set_mode("plan")
    async with project.agent(mode="ask") as second:
        second.take_over(first)
        assert (second.status.session_id, second.status.mode) == (first.status.session_id, "plan")
