import asyncio
import subprocess
import sys

import pytest

from pygent import Agent, Settings, events
from pygent.config.credentials import credentials_file
from pygent.core.parts import Feature
from pygent.errors import ProviderError
from pygent.messages import Usage
from pygent.testing import call
from pygent.tui.app import PygentApp
from tests.support.app import open_app, running

HELD = call("shell", command="echo began-$((1 + 1)); until [ -e release ]; do sleep 0.02; done")


def said(user):
    return [m.text for m in user.requests[-1].messages if m.role == "user" and not m.automatic]


def test_the_first_paint_waits_for_no_heavy_import():
    heavy = ["pygent.runtime", "pydantic", "httpx", "rich.markdown", "markdown_it"]
    code = f"import sys, pygent.tui.launch, pygent.tui.app; print(sorted(sys.modules.keys() & {heavy}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


async def test_a_message_sent_during_work_reaches_the_next_step(project):
    async with open_app(project, HELD, prompt="first") as user:
        await user.see("│ began-2")
        await user.submit("second")
        await user.see("1 queued: second")
        await user.submit("/clear")
        await user.see("/clear must wait")
        project.write("release", "")
        assert (await user.finish()).steps == 2
        assert said(user) == ["first", "second"]


async def test_a_message_sent_before_an_interrupt_starts_the_next_turn(project):
    async with open_app(project, HELD, "Heard you.", prompt="first") as user:
        await user.see("│ began-2")
        await user.submit("second")
        await user.see("1 queued")
        await user.press("escape")
        await user.see("Heard you.")
        assert "└ Interrupted" in user.screen()


async def test_a_message_sent_as_a_turn_ends_starts_the_next(project):
    ending, sent = asyncio.Event(), asyncio.Event()

    class SlowEnd(Feature):
        async def after_turn(self, turn):
            ending.set()
            await sent.wait()

    async with open_app(project, "One.", "Two.") as user:
        user.app.agent.parts.features.append(SlowEnd(user.app.agent.parts))
        await user.submit("first")
        await ending.wait()
        await user.submit("second")
        await user.see("1 queued")
        sent.set()
        await user.see("Two.")


async def test_ctrl_c_interrupts_then_clears_then_quits_on_a_second_press(project, monkeypatch):
    monkeypatch.setattr("pygent.tui.base_app.DOUBLE_PRESS_SECONDS", 600)
    async with open_app(project, HELD, prompt="go") as user:
        await user.see("│ began-2")
        await user.press("x", "ctrl+c")
        assert ((await user.finish()).status, user.draft) == ("interrupted", "x")
        await user.press("ctrl+c", "ctrl+c")
        await user.see("again to quit")
        assert (user.draft, user.app.return_code) == ("", None)
        await user.press("ctrl+c")
    assert user.app.return_code == 0


async def test_ctrl_d_deletes_in_a_draft_and_quits_without_one(project):
    async with open_app(project) as user:
        await user.press("x", "left", "ctrl+d")
        assert (user.draft, user.app.return_code) == ("", None)
        await user.press("ctrl+d")
    assert user.app.return_code == 0


async def test_clear_starts_a_new_session_and_keeps_the_old(project):
    async with open_app(project, "Old reply.", prompt="old") as user:
        old = (await user.finish()).session_id
        await user.submit("/clear")
        await user.until(lambda: "Old reply." not in user.screen())
        await user.submit("new")
        await user.finish()
        assert said(user) == ["new"]
        assert old in [summary.id for summary in user.app.agent.store.summaries()]


async def test_one_key_retries_a_failed_turn_and_the_bell_rings(project, monkeypatch):
    def fail(_request):
        raise ProviderError("The server is down.")

    rings = []
    monkeypatch.setattr("pygent.tui.app.LONG_TURN", 0)
    monkeypatch.setattr(PygentApp, "bell", lambda _app: rings.append(1))
    async with open_app(project, fail, "Back again.", prompt="go") as user:
        await user.see("✗ The server is down.")
        await user.see("Ctrl+R tries again")
        assert rings == [1]
        await user.press("ctrl+r")
        await user.see("Back again.")
        assert said(user) == ["go"]


async def test_a_message_that_was_refused_offers_no_retry(project):
    class Refusing(Feature):
        async def before_message(self, turn, message):
            raise ProviderError("That is too long.")

    async with open_app(project) as user:
        user.app.agent.parts.features.append(Refusing(user.app.agent.parts))
        await user.submit("go")
        await user.see("✗ That is too long.")
        await user.press("ctrl+r")
        await user.see("There is no unfinished turn")
        assert not user.requests
        assert "tries again" not in user.screen()


async def test_a_wait_drops_the_half_reply_and_counts_down(project):
    async with open_app(project) as user:
        for event in (events.SessionStarted("id", "model"), events.TextDelta("Half a rep")):
            user.app.show(event)
        await user.see("Half a rep")
        user.app.show(events.Waiting(59, "Rate limited."))
        await user.see("Rate limited.")
        await user.until(lambda: "Half a" not in user.screen() and "in 59s" not in user.screen())
        assert "again in 5" in user.screen() or "again in 4" in user.screen()
        for event in (events.TextDelta("Streamed"), events.ReplyFinished("Kept", Usage(1200, 50, 0, None))):
            user.app.agent.parts.emit(event)
        await user.see("1.2k tokens · cost unknown")
        await user.until(lambda: "Kept" in user.screen() and "Streamed" not in user.screen())


async def test_one_key_cycles_the_modes_but_never_into_unrestricted(project):
    project.git("init", "-qb", "topic/x")
    async with open_app(project, mode="ask") as user:
        await user.see("ask mode · scripted · topic/x")
        for mode in ("edits", "auto", "plan", "ask"):
            await user.press("shift+tab")
            await user.see(f"{mode} mode · ")
        await user.submit("/mode edit")
        await user.see('Did you mean "edits"?')


async def test_a_plan_can_be_started(project):
    async with open_app(project, "The plan.", call("create_file", path="a", content="x"), mode="plan") as user:
        await user.submit("plan it")
        await user.see("Ctrl+R starts the work")
        await user.press("ctrl+r")
        await user.see("Start the work?")
        await user.press("enter")
        await user.see("1 file changed")
        assert "edits mode" in user.screen()


async def test_a_resumed_session_has_its_plan_and_calls_with_the_panel_hidden(project):
    await project.run(call("update_plan", steps=[{"step": "Feed the cat", "status": "in_progress"}]))
    async with open_app(project, resume=True, config={"tui": {"show_tool_panel": False, "theme": "nrod"}}) as user:
        await user.see("Plan 0/1  ▸ Feed the cat")
        await user.see("✓ update_plan")
        await user.see('Did you mean "nord"?')
        assert "Tool calls" not in user.screen()
        await user.press("f2")
        await user.see("Tool calls")


async def test_a_key_entered_at_the_first_run_is_kept_private_and_used(project):
    async with running(PygentApp(lambda: Agent(Settings.load())), opened=False) as user:
        await user.see("Paste an API key")
        await user.press("down", "down", "down", "enter")
        await user.see("is not running")
        await user.press("down", "down", "enter")
        await user.see("Whose key")
        await user.press("enter")
        await user.see("only you can read")
        await user.paste("dummy-key-123")
        assert "dummy-key" not in user.screen()
        await user.press("enter")
        await user.see("ask mode")
    assert "dummy-key-123" in credentials_file().read_text()
    assert credentials_file().stat().st_mode & 0o077 == 0


@pytest.fixture
async def stored(project):
    return [(await project.run(f"About {word}.", task=f"{word} task")).result.session_id for word in ("fig", "plum")]


async def test_resume_with_no_id_searches_previews_and_resumes(project, stored):
    async with open_app(project, resume="") as user:
        await user.see("About plum.")
        await user.press(*"fig")
        await user.until(lambda: "plum" not in user.screen() and "❯ fig task" in user.screen())  # noqa: RUF001
        await user.press("enter")
        await user.until(lambda: user.app.agent.parts.session.id == stored[0])


async def test_sessions_are_renamed_deleted_and_forked(project, stored):
    async with open_app(project, resume="") as user:
        await user.see("About plum.")
        await user.press("down", "ctrl+r", "ctrl+u", *"[/x] jam", "enter")
        await user.until(lambda: "[/x] jam" in user.screen() and "Name the" not in user.screen())
        await user.press("ctrl+x")
        await user.see("Delete this session?")
        await user.press("down", "enter")
        await user.until(lambda: "jam" not in user.screen())
        await user.press("ctrl+f")
        await user.until(user.app.opened.is_set)
        await user.see("About plum.")
        assert {row.id for row in user.app.agent.store.summaries()} == {stored[1], user.app.agent.parts.session.id}
        assert user.app.agent.parts.session.id not in stored
