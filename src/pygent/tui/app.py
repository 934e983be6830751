"""The app: lays out the panels, sends what the user types, and shows what comes back."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import ClassVar

from textual import events, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from pygent import events as agent_events
from pygent.core.permissions.approval import Decision
from pygent.errors import NoModelError, PygentError, did_you_mean, explain
from pygent.runtime import Agent
from pygent.tui.activity import Activity
from pygent.tui.approval import ApprovalPanel
from pygent.tui.blocks import Kind
from pygent.tui.commands import openers, table
from pygent.tui.composer import Composer
from pygent.tui.dialogs import AskLine
from pygent.tui.first_run import find_a_model
from pygent.tui.transcript import Transcript

TWICE = 2.0  # Seconds within which a second Ctrl+C quits.


class PygentApp(App[str | PygentError]):
    """The conversation beside the tool activity. It exits with "demo", an error to print, or nothing."""

    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "interrupt", "Interrupt"),
        Binding("ctrl+c", "cancel", "Clear, interrupt or quit", priority=True),
        Binding("ctrl+d", "end_of_input", "Quit", priority=True),
        Binding("pageup", "page(-1)", "Scroll up", priority=True),
        Binding("pagedown", "page(1)", "Scroll down", priority=True),
    ]
    agent: Agent

    def __init__(self, make_agent: Callable[[], Agent], prompt: str = "") -> None:
        super().__init__()
        self._make_agent, self._prompt = make_agent, prompt
        self._has_agent = asyncio.Event()
        self._cancelled_at = -TWICE
        self.transcript, self.activity = Transcript(), Activity()
        self.approval, self.composer = ApprovalPanel(), Composer()
        self.status = Static("Starting…", id="status", markup=False)

    def compose(self) -> ComposeResult:
        """The panels."""
        yield Horizontal(self.transcript, self.activity)
        yield self.approval
        yield self.composer
        yield self.status

    def on_mount(self) -> None:
        """Let the user type at once, while the agent is put together."""
        self._serve()

    async def on_unmount(self) -> None:
        """End all that the agent started."""
        if self._has_agent.is_set():
            await self.agent.close()

    def say(self, text: str, kind: Kind = "info") -> None:
        """Tell the user something. The kind "reply" is drawn as Markdown."""
        self.transcript.add(kind, text)

    def send(self, text: str) -> None:
        """Give the model a message."""
        self.agent.send(text)

    def show_session(self) -> None:
        """Draw the agent's session afresh."""
        self.transcript.clear()
        self.activity.reset()
        for event in agent_events.retell(self.agent.parts.session.messages):
            self.show(event)
        self.show_status()

    def show_status(self) -> None:
        """Bring the status line up to date."""
        parts, state = self.agent.parts, "working · Esc interrupts" if self.agent.busy else "ready · /help"
        self.status.update(f"{parts.provider.model} · {parts.gate.mode} mode · {state}")

    @work
    async def _serve(self) -> None:
        """Make the agent, then show its events for as long as the app lives."""
        while not self._has_agent.is_set():
            try:
                self.agent = await asyncio.to_thread(self._make_agent)
                self._has_agent.set()
            except NoModelError:
                if (outcome := await find_a_model(self)) != "retry":
                    return self.exit(outcome)
            except PygentError as error:
                return self.exit(error)
        self._attach()
        for opener in openers():
            await opener(self)
        await self.agent.open()
        if self._prompt:
            self._submit(self._prompt)

    async def reload_agent(self) -> None:
        """Close the agent, and make it anew from fresh settings, in the same session."""
        session = self.agent.parts.session
        fresh = await asyncio.to_thread(self._make_agent)
        await self.agent.close()
        fresh.switch_session(session.id if session.entries else False)
        self.agent = fresh
        self._attach()
        await self.agent.open()

    def _attach(self) -> None:
        self.agent.parts.gate.callback = self.approval.ask
        self.agent.parts.provider.warm()
        self._apply_looks()
        self.show_session()
        self._listen()

    @work(exclusive=True, group="events")
    async def _listen(self) -> None:
        while True:
            self.show(await self.agent.parts.events.get())
            self.show_status()

    def _apply_looks(self) -> None:
        looks = self.agent.parts.settings.tui
        self.activity.display = looks.show_tool_panel
        theme = {"dark": "textual-dark", "light": "textual-light"}.get(looks.theme, looks.theme)
        if theme in self.available_themes:
            self.theme = theme
        else:
            self.notify(f'No theme "{theme}".{did_you_mean(theme, self.available_themes)}', markup=False)

    def show(self, event: agent_events.Event) -> None:
        """Draw an event, past or present."""
        match event:
            case agent_events.MessageSent(text, automatic):
                self.say(text, "info" if automatic else "user")
            case agent_events.TextDelta(text):
                self.transcript.stream(text)
            case agent_events.ReplyFinished():
                self.transcript.end_reply()
            case (
                agent_events.ToolCalled()
                | agent_events.ToolStarted()
                | agent_events.ToolOutput()
                | agent_events.ToolFinished()
            ):
                self.activity.show(event)
            case agent_events.Notice(text, level):
                self.say(text, level)
            case agent_events.Result():
                if event.error:
                    self.say(event.error, "info" if event.status == "interrupted" else "error")
                if self.agent.parts.inbox:  # Sent just as the turn ended.
                    self.agent.send()

    def on_composer_submitted(self, message: Composer.Submitted) -> None:
        """Take what the user sent."""
        self._submit(message.text)

    @work
    async def _submit(self, text: str) -> None:
        await self._has_agent.wait()
        if not (typed := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", text, re.DOTALL)):
            self.send(text)
        elif not (row := table(self.agent.parts.commands.values()).get(typed[1])):
            self.say(
                f"There is no /{typed[1]}.{did_you_mean(typed[1], table(self.agent.parts.commands.values()))}",
                "warning",
            )
        elif self.agent.busy and not row.during_turn:
            self.say(f"/{row.name} must wait for the turn to end. Esc interrupts it.", "warning")
        else:
            try:
                await row.handler(self, typed[2] or "")
            except (PygentError, OSError) as error:
                self.say(explain(error), "error")
        self.show_status()

    async def on_event(self, event: events.Event) -> None:
        """Let a key answer an approval, unless it belongs to a draft or a dialog."""
        fresh_key = isinstance(event, events.Key) and not event.is_forwarded
        listening = fresh_key and self.approval.listens() and not self.composer.text and len(self.screen_stack) == 1
        match getattr(event, "key", None) if listening and self.approval.request else None:
            case "y" | "n" as key:
                self.approval.answer(Decision(approved=key == "y"))
            case "a" if self.approval.request and self.approval.request.offers_edits:
                self.approval.answer(Decision(approved=True, allow_edits=True))
            case "r":
                self.push_screen(AskLine("Why not? The model will be told."), self._refuse)
            case _:
                await super().on_event(event)

    def _refuse(self, reason: str | None) -> None:
        if reason is not None:
            self.approval.answer(Decision(approved=False, reason=reason))

    def action_interrupt(self) -> None:
        """Stop the turn."""
        if self._has_agent.is_set():
            self.agent.interrupt()

    def action_cancel(self) -> None:
        """Interrupt the turn, else clear the draft, else quit on a second press."""
        if self._has_agent.is_set() and self.agent.busy:
            self.agent.interrupt()
        elif self.composer.text:
            self.composer.clear()
        elif time.monotonic() - self._cancelled_at < TWICE:
            self.exit()
        else:
            self._cancelled_at = time.monotonic()
            self.notify("Press Ctrl+C again to quit.", timeout=TWICE)

    def action_end_of_input(self) -> None:
        """Quit on an empty input; otherwise delete a character."""
        if self.composer.text:
            self.composer.action_delete_right()
        else:
            self.exit()

    def action_page(self, pages: int) -> None:
        """Scroll the approval if there is one, else the conversation."""
        view = self.approval.query_one("VerticalScroll") if self.approval.request else self.transcript
        view.scroll_relative(y=pages * max(view.size.height - 2, 1), animate=False)
