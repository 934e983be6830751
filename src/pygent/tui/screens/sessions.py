"""The screen of stored sessions: search, preview, resume, fork, rename and delete."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList

from pygent.errors import PygentError, UsageError, explain
from pygent.messages import AssistantMessage, UserMessage, printable
from pygent.session.models import Summary
from pygent.session.storage import SessionStore
from pygent.tui.dialogs import AskLine, Choose
from pygent.tui.drawing.blocks import Block
from pygent.tui.drawing.canvas import count, one_line
from pygent.tui.drawing.theme import Palette
from pygent.tui.widgets.transcript import Transcript

LISTED = 300
SETTLE = 0.08  # Seconds that typing or moving must pause before the disk is read.


class Sessions(ModalScreen[str | None]):
    """The session browser. It returns the id of the session to continue."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        Binding("ctrl+f", "fork", priority=True),
        Binding("ctrl+r", "rename", priority=True),
        Binding("ctrl+x", "delete", priority=True),
        ("escape", "dismiss"),
    ]

    def __init__(self, store: SessionStore, current: str, words: str = "") -> None:
        super().__init__(classes="sheet")
        self._store = store
        self._current = current
        self._summaries: list[Summary] = []
        self._listed_for: str | None = None
        self._search = Input(words, placeholder="Type to search", compact=True)
        self._list = OptionList(compact=True)
        self._preview = Transcript()
        self._search.cursor_blink = self._list.can_focus = False
        self._preview.MORE = "↓ newer below · PgDn"

    def compose(self) -> ComposeResult:
        """Build the search box, the list and the preview."""
        with Vertical() as box:
            box.border_title = "Sessions"
            box.border_subtitle = "Enter resume · Ctrl+F fork · Ctrl+R rename · Ctrl+X delete · Esc back"
            yield self._search
            yield Horizontal(self._list, self._preview)

    async def on_mount(self) -> None:
        """List the sessions."""
        await self._fill()

    @work(exclusive=True, group="search")
    async def on_input_changed(self) -> None:
        """Search once the typing pauses."""
        await asyncio.sleep(SETTLE)
        if self._listed_for != self._search.value:
            await self._fill()

    async def on_input_submitted(self) -> None:
        """Resume the session at the cursor."""
        if self._listed_for != self._search.value:
            await self._fill()
        self.on_option_list_option_selected()

    def on_option_list_option_selected(self) -> None:
        """Resume the session that was picked."""
        if self._chosen:
            self.dismiss(self._chosen.id)

    @work(exclusive=True, group="preview")
    async def on_option_list_option_highlighted(self) -> None:
        """Show the end of the session at the cursor."""
        await asyncio.sleep(SETTLE)
        if self._chosen:
            self._preview.fill(await asyncio.to_thread(self._conversation, self._chosen.id))

    def action_move(self, step: int) -> None:
        """Go up or down the list."""
        (self._list.action_cursor_up if step < 0 else self._list.action_cursor_down)()

    def action_page(self, pages: int) -> None:
        """Scroll the preview."""
        self._preview.page(pages)

    def action_fork(self) -> None:
        """Continue in a copy of the session."""
        if self._chosen:
            with self._reported():
                self.dismiss(self._store.fork(self._chosen.id))

    @work
    async def action_rename(self) -> None:
        """Name the session."""
        if chosen := self._chosen:
            question = AskLine("Name the session", value=one_line(chosen.title))
            if (title := await self.app.push_screen_wait(question)) is not None:
                with self._reported():
                    self._store.rename(chosen.id, title)
                await self._fill()

    @work
    async def action_delete(self) -> None:
        """Delete the session, after asking."""
        if chosen := self._chosen:
            with self._reported():
                if chosen.id == self._current:
                    raise UsageError("This session is open. Leave it first, with /clear or by resuming another.")
                question = Choose("Delete this session?", ("Keep it", "Delete it permanently"), one_line(chosen.title))
                if await self.app.push_screen_wait(question):
                    self._store.delete(chosen.id)
                    await self._fill()

    @property
    def _chosen(self) -> Summary | None:
        return None if self._list.highlighted is None else self._summaries[self._list.highlighted]

    async def _fill(self) -> None:
        words = self._search.value
        was = self._chosen
        found = []
        with self._reported():
            found = await asyncio.to_thread(lambda: self._store.search(words) if words else self._store.summaries())
        self._summaries = found[:LISTED]
        self._listed_for = words
        self._list.set_options([self._row(summary) for summary in self._summaries])
        ids = [summary.id for summary in self._summaries]
        self._list.highlighted = ids.index(was.id) if was and was.id in ids else 0 if ids else None
        if not ids:
            self._preview.fill([Block("info", "No session matches." if words else "No sessions here yet.")])

    def _row(self, summary: Summary) -> Text:
        facts = ("open now" if summary.id == self._current else ago(time.time() - summary.updated), summary.id)
        below = f"\n{' · '.join(facts)}" + (f"\n{one_line(summary.excerpt)}" if summary.excerpt else "")
        muted = Palette.of(self.app.current_theme).muted
        return Text.assemble(one_line(summary.title) or "(no title)", (printable(below), muted))

    def _conversation(self, session_id: str) -> list[Block]:
        try:
            messages = self._store.read(session_id).messages
        except (PygentError, OSError) as error:
            return [Block("error", explain(error))]
        return [
            Block("user" if isinstance(message, UserMessage) else "reply", message.text)
            for message in messages
            if isinstance(message, AssistantMessage) or (isinstance(message, UserMessage) and not message.automatic)
        ]

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (PygentError, OSError) as error:
            self.notify(printable(explain(error)), severity="error", markup=False)


def ago(seconds: float) -> str:
    """How long ago something was, roughly."""
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= length:
            return f"{count(int(seconds // length), unit)} ago"
    return "just now"
