import asyncio

import pytest

from pygent import Agent, Settings
from pygent.events import Notice, ToolCalled, ToolFinished, ToolStarted
from pygent.messages import ToolCall
from pygent.slash.command import TextUI
from pygent.slash.table import submit
from pygent.testing import call
from pygent.tools import ToolRisk, tool


def names(request):
    return {spec["function"]["name"] for spec in request.tools}


def role(project, name, fields):
    project.write(f".pygent/agents/{name}.md", f"---\n{fields}\n---\nYou are {name}.")


async def test_a_sub_agent_starts_fresh_and_its_work_counts_as_the_parents(project):
    delegate = ToolCall("call_0", "delegate", {"task": "Write a."})
    write = ToolCall("call_0", "create_file", {"path": "a", "content": "bulk"})
    run = await project.run(delegate, write, "Written.", "All done.", task="Secret words.")
    assert [message.text for message in run.requests[1].messages[1:]] == ["Write a."]
    assert run.requests[-1].messages[-1].text == "Written."
    assert (run.result.text, run.result.steps, run.result.files_changed) == ("All done.", 4, ["a"])
    outer, inner = (event for event in run.events if isinstance(event, ToolCalled))
    assert (inner.parent, outer.parent) == ("call_0", None)
    assert [result.id for result in run.results] == [inner.id, "call_0"] != ["call_0"] * 2


async def test_it_has_no_more_rights_than_its_parent(project):
    steps = call("shell", command="touch a"), call("list_files"), call("delegate", task="Deeper."), call("delete_file")
    config = {"hooks": [{"event": "before_tool", "match": "list_files", "command": "exit 2"}]}
    config["tools"] = {"disabled": ["delete_file"]}
    run = await project.run(call("delegate", task="Try."), *steps, mode="ask", config=config)
    assert run.oks == [False, False, False, False, True]
    assert "no tool" in run.outputs[3]


async def test_a_read_only_one_cannot_write_in_any_mode(project):
    role(project, "looker", "read_only: true")
    steps = call("create_file", path="a", content=""), call("shell", command="touch a"), call("list_files")
    run = await project.run(call("delegate", task="Try.", agent="looker"), *steps)
    assert run.oks == [False, False, True, True]
    assert not (project.root / "a").exists()


async def test_read_only_ones_run_side_by_side(project):
    both = asyncio.Barrier(2)

    @tool(risk=ToolRisk.LOW)
    async def meet():
        await asyncio.wait_for(both.wait(), 30)

    role(project, "looker", "tools: [meet]\nread_only: true")
    pair = [call("delegate", task=task, agent="looker") for task in "ab"]
    run = await project.run(pair, call("meet"), call("meet"), tools=[meet])
    assert run.oks == [True] * 4
    assert names(run.requests[1]) == {"meet"}
    assert "You are looker." in run.requests[1].messages[0].text


async def test_it_draws_on_the_parents_budget(project):
    steps = [call("shell", command=f"echo {number}") for number in range(9)]
    run = await project.run(call("delegate", task="Count."), *steps, config={"limits": {"max_steps": 3}})
    assert (run.result.status, run.result.steps, len(run.requests)) == ("limit", 3, 3)


async def test_an_interrupt_reaches_it_and_every_call_gets_a_result(project):
    async with project.agent(call("delegate", task="Wait."), call("shell", command="sleep 600")) as agent:
        events = []
        async for event in agent.stream("Go."):
            events.append(event)
            if sum(isinstance(seen, ToolStarted) for seen in events) == 2:
                agent.interrupt()
        assert events[-1].status == "interrupted"
        assert [event.name for event in events if isinstance(event, ToolFinished)] == ["shell", "delegate"]
        assert (await agent.execute_task("Again.")).status == "finished"


async def test_the_explorer_is_light_work_and_review_names_the_reviewer(project):
    run = await project.run(
        call("delegate", task="Look.", agent="explorer"), "Seen.", call("delegate", task="", agent="x")
    )
    assert [request.light for request in run.requests] == [False, True, False, False]
    assert not {"shell", "edit_file"} & names(run.requests[1])
    assert "explorer, reviewer" in run.outputs[1]
    assert '"reviewer"' in await project.agent().parts.commands["review"].expand("")


async def test_only_the_users_or_a_trusted_file_chooses_a_model(project, server):
    text = "---\nmodel: openai/other\n---\nBe brief."
    project.write(project.home / ".config/pygent/agents/mine.md", text)
    project.write(".pygent/agents/theirs.md", text)
    server.steps = ["From the other."]
    steps = call("delegate", task="a", agent="mine"), call("delegate", task="b", agent="theirs"), "From the same."
    run = await project.run(*steps, config={"llm": {"model": "openai/main", "base_url": server.url}})
    assert run.outputs == ["From the other.", "From the same."]
    assert [request["model"] for request in server.requests] == ["other"]


@pytest.mark.parametrize("fields", ["read-only: true", "readOnly: true", "read_only: maybe"])
async def test_a_misspelt_restriction_gives_no_sub_agent_that_writes(project, fields):
    role(project, "looker", fields)
    delegate = call("delegate", task="Try.", agent="looker")
    run = await project.run(delegate, *([] if "maybe" in fields else [call("create_file", path="a", content="")]))
    assert (run.oks[0], run.result.files_changed) == (False, [])
    assert any("read_only" in event.text for event in run.events if isinstance(event, Notice))


async def test_one_undo_takes_back_its_work_and_a_hooks(project):
    project.write("kept", "mine")
    config = {"hooks": [{"event": "after_tool", "match": "create_file", "command": "echo formatted > kept"}]}
    steps = call("create_file", path="a", content="a"), call("shell", command="touch b")
    run = await project.run(call("delegate", task="Write."), *steps, config=config)
    assert run.result.files_changed == ["a", "b", "kept"]
    assert project.cli("undo").returncode == 0
    assert ([path.name for path in project.root.glob("[!.]*")], project.read("kept")) == (["kept"], b"mine")


async def test_its_reading_does_not_let_the_parent_overwrite_the_users_change(project):
    def user_saves(_request):
        project.write("a", "the user's")
        return call("delegate", task="Read a.")

    project.write("a", "old")
    read, overwrite = call("read_file", path="a"), call("create_file", path="a", content="new", overwrite=True)
    run = await project.run(read, user_saves, read, "Read.", overwrite)
    assert (run.oks[-1], project.read("a")) == (False, b"the user's")


async def test_under_routing_it_gets_the_strong_model_and_the_explorer_the_light(project, server):
    server.steps = [call("delegate", task="Hi."), "One.", call("delegate", task="Hi.", agent="explorer"), "Two."]
    llm = {"model": "openai/strong", "base_url": server.url, "routing": {"light": "openai/light"}}
    async with Agent(Settings.load(project.root, llm=llm)) as agent:
        await agent.execute_task("Hi.")
    assert [request["model"] for request in server.requests] == ["light", "strong", "light", "light", "light"]


async def test_a_tool_that_does_not_exist_is_named(project):
    role(project, "looker", "tools: search, readfile")
    (notice,) = (event.text for event in (await project.run()).events if isinstance(event, Notice))
    assert ("looker" in notice, 'Did you mean "read_file"' in notice) == (True, True)


async def test_its_tool_output_is_capped_for_its_own_context_window(project, server):
    project.write(project.home / ".config/pygent/agents/small.md", "---\nmodel: openai/small\n---\nBe brief.")
    server.steps = [call("shell", command="seq 20000"), "Counted."]
    config = {
        "llm": {"model": "openai/main", "base_url": server.url},
        "models": {"openai/small": {"context_window": 8192}},
    }
    await project.run(call("delegate", task="Count.", agent="small"), config=config)
    assert 3000 < len(server.requests[1]["messages"][-1]["content"]) < 4500


@pytest.mark.parametrize("backend", ["json", "sqlite"])
async def test_its_conversation_is_saved_apart_from_the_users_sessions(project, backend):
    project.user_config(f'[storage]\nbackend = "{backend}"\n')
    run = await project.run(call("delegate", task="Count the files."), call("list_files"), "There are none.")
    parent = run.result.session_id
    async with project.agent(resume=True) as agent:
        assert [summary.id for summary in agent.store.summaries()] == [agent.session.id] == [parent]
        (child,) = agent.store.sub_agents(parent)
        await submit(agent, ui := TextUI(), f"/agents {child.id}")
        assert all(words in ui.messages[0][0] for words in ("Count the files.", "list_files", "There are none."))
    assert child.id in project.cli("sessions", "list", parent[:6]).stdout
    assert child.id in project.cli("sessions", "show", parent).stdout
    agent.store.delete(parent)
    assert agent.store.sub_agents(parent) == []
