"""Drafts in the app, each in a real child process."""

import asyncio

import pytest

from pygent import Agent, Settings
from pygent.testing import call
from pygent.tui.app import PygentApp
from pygent.tui.approval.panel import QUIET
from tests.support.app import running
from tests.support.drafts import require_namespaces


def write(text):
    return call("create_file", path="value", content=f"{text}\n", overwrite=True)


@pytest.fixture
def open_app(project, server):
    require_namespaces(project)
    project.write("value", "old\n")

    def open_app(mode, prompt=""):
        llm = {"model": "openai/gpt-4o", "base_url": server.url}
        sections = {"permissions": {"mode": mode}, "project": {"test_command": "true"}}
        return running(PygentApp(lambda: Agent(Settings.load(project.root, llm=llm, **sections)), prompt))

    return open_app


async def approve(user):
    await user.see("y approve")
    await asyncio.sleep(QUIET + 0.05)
    await user.press("y")
    await user.until(lambda: "y approve" not in user.screen())


async def test_one_key_goes_to_a_draft_to_approve_review_and_apply(project, server, open_app):
    server.steps = [write("new")]
    async with open_app("ask") as user:
        await user.submit("/draft Change it")
        await user.see("needs you")
        assert "y approve" not in user.screen()
        await user.press("ctrl+n")
        await approve(user)
        await user.see("/diff reviews it")
        await user.submit("/diff")
        await user.see("Ctrl+S applies the draft")
        assert project.read("value") == b"old\n"
        await user.press("ctrl+s")
        await user.see("Applied draft change-it")
        assert (project.read("value"), "Drafts" in user.screen()) == (b"new\n", False)
        await user.submit("/undo")
        await user.see("Undid")
        assert project.read("value") == b"old\n"
        await user.submit("/switch change-it")
        await user.see("Wrote value")


async def test_a_draft_is_steered_and_interrupted_and_the_projects_agent_hears_nothing(server, open_app):
    server.steps = [call("shell", command="sleep 60")]
    async with open_app("unrestricted") as user:
        await user.submit("/draft Wait")
        await user.see("working")
        await user.press("ctrl+d")
        await user.see("draft wait")
        await user.press("escape", "ctrl+n")
        await user.see("Running sleep 60")
        await user.submit("Never mind.")
        await user.see("↳ Never mind.")
        await user.press("escape")
        await user.see("Done.")
        assert (server.requests[-1]["messages"][-1]["content"], user.app.agent.session.messages) == ("Never mind.", [])


async def test_a_conflict_offers_to_update_the_draft_and_discarding_asks_first(project, server, open_app):
    server.steps = [write("theirs"), "Done.", "Done.", call("update_draft")]
    async with open_app("unrestricted") as user:
        await user.submit("/draft Change it")
        await user.see("Draft change-it is ready")
        project.write("value", "mine\n")
        await user.submit("/drafts apply change-it")
        await user.see("Have the agent resolve it")
        await user.press("enter")
        await user.until(lambda: user.screen().count("is ready") == 2)
        assert any("conflict markers" in str(message) for message in server.requests[-1]["messages"])
        await user.press("ctrl+n")
        await user.submit("/discard")
        await user.see("Keep it")
        await user.press("down", "enter")
        await user.see("Discarded draft")
        assert (project.read("value"), user.app.agent.drafts.names()) == (b"mine\n", [])


async def test_attempts_from_the_command_line_can_be_approved(server, open_app):
    async with open_app("ask", "/attempts openai/gpt-4o Look") as user:
        await user.see("needs you")
        await user.press("ctrl+n")
        await approve(user)
        await user.press("ctrl+n")
        await user.see("Nothing is applied until you choose")
