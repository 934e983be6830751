"""The screen of a run that is paused at a breakpoint."""

import time
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from pygent.errors import PygentError, UsageError, explain
from pygent.extensions.stops import Resume, Stop, as_text, read_arguments
from pygent.messages import printable
from pygent.tui.approval.panel import QUIET
from pygent.tui.dialogs import AskLine, EditText


class StopScreen(ModalScreen[Resume | None]):
    """Shows a stop below the conversation. It returns None if the user interrupts the turn."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss", "Interrupt")]
    DEFAULT_CSS = """
    StopScreen { align: center bottom; background: $background 20%; }
    StopScreen > #stop { width: 100%; height: auto; max-height: 100%; border: round $warning; background: $surface; }
    StopScreen #stop-text { height: auto; max-height: 60vh; border: none; background: $surface; }
    StopScreen #stop-keys { padding: 1 1 0 1; }
    """

    def __init__(self, stop: Stop, *, guarded: bool) -> None:
        super().__init__()
        self._stop = stop
        self._ignore_keys_until = time.monotonic() + QUIET if guarded else 0.0

    def compose(self) -> ComposeResult:
        """Build the stop's text and the line of keys."""
        keys = (Content.assemble((key, "bold $warning"), f" {name}") for key, name in self._stop.choices.items())
        with Vertical(id="stop") as box:
            box.border_title = Content(printable(self._stop.title))
            yield TextArea(printable(self._stop.text), read_only=True, highlight_cursor_line=False, id="stop-text")
            yield Static(Content("   ").join(keys), id="stop-keys")

    def on_mount(self) -> None:
        """Scroll to the end of a request, where its new messages are."""
        if self._stop.request:
            area = self.query_one(TextArea)
            self.call_after_refresh(area.move_cursor, area.document.end)

    def on_key(self, event: events.Key) -> None:
        """Run the action of a key."""
        if time.monotonic() < self._ignore_keys_until:
            self._ignore_keys_until = time.monotonic() + QUIET
        elif choice := self._stop.choices.get(event.key):
            event.stop()
            self._do(choice)

    @work
    async def _do(self, choice: str) -> None:
        if not self.is_active:  # A second key, before the first had its effect.
            return
        stop = self._stop
        ask = self.app.push_screen_wait
        match choice:
            case "continue" | "step" | "skip" | "retry":
                self.dismiss(Resume(choice))
            case "interrupt":
                self.dismiss(None)
            case "arguments" if stop.call:
                await self._change_arguments(as_text(stop.call.arguments))
            case "result" if stop.result:
                if (text := await ask(EditText("What the model gets", printable(stop.result.text)))) is not None:
                    self.dismiss(Resume("step", result=text))
            case "checkpoint" if name := await ask(AskLine("Name of the checkpoint", value=stop.title)):
                try:
                    stop.checkpoint(name)
                    self.notify("Checkpoint made. /rewind goes back to it.")
                except (PygentError, OSError) as error:
                    self.notify(printable(explain(error)), severity="error", markup=False)

    async def _change_arguments(self, text: str) -> None:
        problem = ""
        while (edited := await self.app.push_screen_wait(EditText("Arguments", printable(text), problem))) is not None:
            try:
                self.dismiss(Resume("step", arguments=read_arguments(edited)))
                return
            except UsageError as error:
                text = edited
                problem = str(error)
