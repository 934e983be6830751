import asyncio
import re
import subprocess
import sys

import pytest
from textual.drivers.headless_driver import HeadlessDriver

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
        await user.see("↳ second")
        await user.submit("/clear")
        await user.see("/clear must wait")
        project.write("release", "")
        assert (await user.finish()).steps == 2
        assert said(user) == ["first", "second"]


async def test_queued_messages_all_show_and_can_be_edited_or_withdrawn(project):
    async with open_app(project, HELD, prompt="first") as user:
        await user.see("│ began-2")
        for text in ("second", "third", "fourth"):
            await user.submit(text)
        await user.until(lambda: all(f"↳ {text}" in user.screen() for text in ("second", "third", "fourth")))
        await user.press("up")
        await user.see("2 queued")
        await user.submit(", edited")
        await user.see("↳ fourth, edited")
        await user.submit("/queue")
        await user.see("Take back")
        await user.press("enter")
        await user.see("Discard it")
        await user.press("down", "enter")
        await user.see("2 queued")
        project.write("release", "")
        await user.finish()
        assert said(user) == ["first", "third", "fourth, edited"]
        await user.until(lambda: "queued" not in user.screen())


async def test_changes_show_with_their_counts_during_a_turn_and_go_with_an_undo(project):
    project.write("old.txt", "a\nb\n")
    steps = [call("create_file", path="new.txt", content="1\n2\n3\n"), call("shell", command="echo c > old.txt"), HELD]
    async with open_app(project, *steps, prompt="go") as user:
        await user.until(lambda: re.search(r"Changes 2 files[^$]*A new.txt +\+3\n.*M old.txt +\+1 -2", user.screen()))
        await user.submit("/diff")
        await user.see("2 files · +4 -2")
        await user.press("down")
        await user.see("2 - b")
        await user.press("r")
        await user.see("must wait")
        await user.press("escape")
        project.write("release", "")
        await user.finish()
        await user.submit("/undo")
        await user.see("Undid")
        await user.until(lambda: "M old.txt" not in user.screen())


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
        assert ((await user.finish()).status, user.typed) == ("interrupted", "x")
        await user.press("ctrl+c", "ctrl+c")
        await user.see("again to quit")
        assert (user.typed, user.app.return_code) == ("", None)
        await user.press("ctrl+c")
    assert user.app.return_code == 0


async def test_ctrl_d_deletes_in_the_input_and_quits_when_it_is_empty(project):
    async with open_app(project) as user:
        await user.press("x", "left", "ctrl+d")
        assert (user.typed, user.app.return_code) == ("", None)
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
        await user.see("✓ Updated the plan · 0 of 1 done")
        await user.see('Did you mean "nord"?')
        assert "Tool calls" not in user.screen()
        await user.press("f2")
        await user.see("Tool calls")


async def test_a_key_entered_at_the_first_run_is_kept_private_and_used(project, monkeypatch):
    monkeypatch.setattr("pygent.tui.screens.first_run.sandbox_obstacle", lambda _settings: "there is no sandbox")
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


@pytest.mark.parametrize(
    ("config", "keys", "now", "later"),
    [
        (None, ["enter"], "ask", "ask"),
        (None, ["escape"], "ask", "ask"),
        (None, ["down", "enter"], "auto", "auto"),
        ('# Mine.\r\n[tui]\r\ntheme = "light"', ["down", "enter"], "auto", "auto"),
        ('[permissions]\ndeny = ["shell(rm *)"]\n', ["down", "enter"], "auto", "ask"),
        ('[permissions]\nmode = "edits"\n', [], "edits", "edits"),
    ],
)
async def test_the_welcome_screen_offers_auto_mode_once(project, monkeypatch, config, keys, now, later):
    monkeypatch.setattr("pygent.tui.screens.first_run.sandbox_obstacle", lambda _settings: "")
    path = project.user_config(config) if config else None
    async with running(PygentApp(lambda: Agent(Settings.load())), opened=False) as user:
        for shown, pressed in (
            ("Paste an API key", "down down enter"),
            ("Whose key", "enter"),
            ("only you", "k enter"),
        ):
            await user.see(shown)
            await user.press(*pressed.split())
        if keys:
            await user.see("How should pygent work?")
            await user.press(*keys)
        await user.see(f"{now} mode · ")
    async with running(PygentApp(lambda: Agent(Settings.load()))) as user:
        await user.see(f"{later} mode · ")
    assert not path or path.read_bytes().startswith(config.encode())


async def test_new_and_cost(project, server):
    llm = {"model": "openai/unpriced", "base_url": server.url}
    server.steps = ["Old reply."]
    async with running(PygentApp(lambda: Agent(Settings.load(llm=llm)), "old")) as user:
        await user.see("Old reply.")
        await user.finish()
        await user.submit("/cost")
        await user.see("This session: 100 tokens in, 10 out")
        await user.submit("/new")
        await user.until(lambda: "Old reply." not in user.screen())


async def test_keys_can_be_rebound_and_the_hints_follow(project):
    keys = {"expand": "Ctrl+E", "cost": "ctrl+f", "newline": "f5", "help": "", "dif": "f6", "copy": "y"}
    async with open_app(project, config={"tui": {"keys": keys}}) as user:
        user.app.show(events.ReasoningDelta("Perhaps the cache."))
        for text in ("words · Ctrl+E", "F5 new line · /help help", 'Did you mean "diff"?', '"y" cannot be used'):
            await user.see(text)
        await user.press("ctrl+t", "ctrl+f")
        await user.see("This session:")
        assert "Perhaps" not in user.screen()
        await user.press("ctrl+e", "y", "f5", "b")
        await user.see("Perhaps the cache.")
        assert user.typed == "y\nb"


@pytest.mark.parametrize("enabled", [True, False])
async def test_the_terminal_is_told_when_an_approval_waits(project, monkeypatch, enabled):
    written = []
    monkeypatch.delenv("TMUX", raising=False)
    monkeypatch.setattr(HeadlessDriver, "write", lambda _driver, text: written.append(text))
    options = {"mode": "ask", "prompt": "go", "config": {"tui": {"notifications": enabled}}}
    async with open_app(project, call("shell", command="touch a"), **options) as user:
        await user.see("y approve")
    assert ("\x1b]9;pygent: shell needs your approval\x07" in written) == enabled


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
