"""The panel above the input, which shows a prompt and decides whether a key is meant for it."""

import asyncio
import time
from typing import Any

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Static

from pygent.errors import UsageError
from pygent.messages import printable
from pygent.tui.approval.prompt import Answer, Menu, Prompt
from pygent.tui.drawing.canvas import Drawable
from pygent.tui.drawing.theme import Palette
from pygent.tui.widgets.block_view import BlockView

QUIET = 0.4  # A key answers only with this many seconds of no other key before it, and as many after it.


class ApprovalPanel(Vertical):
    """Shows one prompt at a time. The input keeps the focus, and the app offers each key here first.

    A key that could answer is held back until it is clear that it does not begin a sentence.

    Attributes:
        prompt: What is being asked, if anything.
        key_at: When the latest key was pressed.
    """

    class Changed(Message):
        """A prompt was shown or removed."""

    def __init__(self) -> None:
        super().__init__()
        self.prompt: Prompt[Any] | None = None
        self.key_at = 0.0
        self.body = BlockView[Drawable]()
        self.body.MORE = "↓ there is more · {page_down}"
        self._keys = Static(id="approval-keys")
        self._one_at_a_time = asyncio.Lock()
        self._answer: asyncio.Future[Any] | None = None
        self._menu: Menu[Any] = Menu({})
        self._held: list[events.Key] = []  # The keys that led to the current menu, and then `_pending`.
        self._pending: events.Key | None = None
        self._warning = ""
        self._asked_at = 0.0
        self._is_typing = False
        self._in_dialog = False
        self.display = False

    def compose(self) -> ComposeResult:
        """Build the body and the line of keys."""
        yield self.body
        yield self._keys

    @property
    def seen_prompt(self) -> Prompt[Any] | None:
        """The prompt, if it had been up long enough before the latest key for that key to be meant for it."""
        return self.prompt if self.key_at - self._asked_at >= QUIET else None

    async def ask(self, prompt: Prompt[Answer]) -> Answer:
        """Show a prompt until it is answered."""
        async with self._one_at_a_time:
            answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
            self._answer = answer
            self._show(prompt)
            try:
                return await answer
            finally:
                self.prompt = None
                self.display = False
                self._go_back()
                self.post_message(self.Changed())
                self.workers.cancel_node(self)
                if self._in_dialog and self.app.screen is not self.screen:
                    self.app.pop_screen()

    def answer_with_text(self, text: str) -> bool:
        """Answer with what the user sent from the input. Returns whether that was an answer."""
        try:
            if self.prompt:
                self._finish(self.prompt.read_text(text))
        except UsageError as error:
            self._warn(error)
            return False
        return True

    def set_typing(self, is_typing: bool) -> None:
        """Record whether the input holds text, which then receives all keys."""
        if is_typing != self._is_typing:
            self._is_typing = is_typing
            self._show_keys()

    def route(self, event: events.Key | events.Paste, *, free: bool) -> list[events.Event]:
        """Return the events that the rest of the app gets in place of one. Only a `free` keyboard can answer."""
        still_for = event.time - max(self.key_at, self._asked_at)
        self.key_at = event.time
        if not self.prompt or self._in_dialog or not (free or self._pending):
            return [event]
        if isinstance(event, events.Key) and not self._pending:
            if event.key in self._menu.choices and still_for >= QUIET:
                self._hold(event)
                return []
            if self._menu.question and event.key in ("escape", "enter"):
                if event.key == "escape":
                    self._go_back()
                return []
            if not event.is_printable:
                return [event]
        held = self._held
        self._go_back()
        return [*held, event]

    def _show(self, prompt: Prompt[Any]) -> None:
        self.prompt = prompt
        self._warning = ""
        self.body.fill(prompt.body, (0, 0))
        self.body.refresh(layout=True)
        self.border_title = Text(prompt.title)
        self.border_subtitle = Text(prompt.subtitle)
        self.set_classes(prompt.style)
        self.display = True
        self._asked_at = time.monotonic()
        self._go_back()
        self.post_message(self.Changed())

    def _go_back(self) -> None:
        self._held = []
        self._pending = None
        self._menu = self.prompt.menu if self.prompt else Menu({})
        self._show_keys()

    def _hold(self, key: events.Key) -> None:
        self._held.append(key)
        self._pending = key
        self._warning = ""
        self._show_keys()
        self._wait_for_quiet(key)

    @work
    async def _wait_for_quiet(self, key: events.Key) -> None:
        await asyncio.sleep(QUIET)
        # Through the app's queue: if the app was busy, the rest of a sentence may still be waiting there.
        self.app.call_later(self._choose, key)

    @work
    async def _choose(self, key: events.Key) -> None:
        if self._pending is not key:
            return
        self._pending = None
        self._in_dialog = True
        outcome = None
        try:
            outcome = await self._menu.choices[key.key].run()
        except UsageError as error:
            self._warn(error)
        finally:
            self._in_dialog = False
        if isinstance(outcome, Menu):
            self._menu = outcome
            self._show_keys()
        elif outcome is None:
            self._go_back()
        else:
            self._finish(outcome)

    def _finish(self, answer: object) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(answer)

    def _warn(self, error: UsageError) -> None:
        self._warning = str(error)  # Not a toast, which would cover the keys.
        self._show_keys()

    def _show_keys(self) -> None:
        if not self.prompt:
            return
        palette = Palette.of(self.app.current_theme)
        if self._is_typing:
            self._keys.update(Text("Keys go to the input. Ctrl+C clears it.", palette.muted))
            return
        pressed = self._pending.key if self._pending else ""
        keys = Text("  ").join(
            Text.assemble(
                (key.replace("escape", "Esc"), f"bold {palette.primary}"),
                f" {choice.label}",
                style="reverse" if key == pressed else "",
            )
            for key, choice in self._menu.choices.items()
            if choice.label or key == pressed
        )
        above = "".join(f"{printable(line)}\n" for line in (self._warning, self._menu.question) if line)
        self._keys.update(Text.assemble((above, f"bold {palette.warning}"), keys))
