import pytest

from pygent import Agent, Settings
from pygent.session.prompts import forget_prompt
from pygent.tui.launch import resume_command


@pytest.fixture
async def session_id(project, server):
    project.user_config(f'[llm]\nmodel = "openai/first"\nbase_url = "{server.url}"\n')
    async with Agent() as agent:
        await agent.execute_task("One.")
        await agent.set_model("openai/second")
        agent.set_mode("edits")
        agent.rules.add("shell(make *)", "session")
        return agent.session.id


async def test_a_resume_keeps_the_model_but_no_mode_and_no_grant(server, session_id):
    async with Agent(resume=True) as agent:
        assert (agent.status.model, agent.status.mode) == ("openai/second", "ask")
        assert not agent.rules.entries
        await agent.execute_task("Two.")
        await agent.set_model(None)
    assert server.requests[-1]["model"] == "second"
    async with Agent(resume=True) as agent:
        assert agent.status.model == "openai/first"


async def test_a_flag_wins_and_is_kept_in_its_turn(project, server, session_id):
    project.cli("-c", "-p", "Two.", "--model", "openai/third")
    project.cli("-c", "-p", "Three.")
    assert [request["model"] for request in server.requests] == ["first", "third", "third"]


async def test_a_session_from_elsewhere_sets_no_model(project, session_id):
    forget_prompt(project.root, session_id)
    async with Agent(resume=session_id) as agent:
        assert agent.status.model == "openai/first"


async def test_the_command_that_resumes_names_the_model_as_it_was_left(project, server):
    async with Agent(Settings.load(llm={"model": "openai/first", "base_url": server.url})) as agent:
        await agent.set_model("openai/second")
        assert f"--model openai/second --base-url {server.url}" in resume_command(agent)


async def test_a_resume_after_a_summary_has_the_new_context_size(server, session_id):
    async with Agent(resume=True) as agent:
        await agent.execute_task("word " * 3000)
        await agent.execute_task("Short.")
        before = agent.status.context_tokens
        await agent.compact()
        after = agent.status.context_tokens
    async with Agent(resume=True) as agent:
        assert agent.status.context_tokens == pytest.approx(after, rel=0.1)
    assert after != before
