"""The screen of `/diff`: what the agent changed, for the session or by turn, with a way to revert one file."""

import asyncio
from collections.abc import Container
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import OptionList, RichLog, Static

from pygent.errors import PygentError, explain
from pygent.messages import printable
from pygent.workspace.undo.history import History, Piece
from pygent.workspace.undo.review import by_file, diff_of, letter

MOST_LINES = 3000
LONGEST_LINE = 500
KEYS = "↑↓ file · ←→ turn · PgUp/PgDn scroll · Tab to the diff · r reverts the file · Esc goes back"
_STYLES = (("--- ", "bold"), ("+++ ", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))


class Review(ModalScreen[list[str]]):
    """Files on the left, and the chosen one's diff on the right. It gives the reports of the reverts."""

    DEFAULT_CSS = """
    Review { background: $background; }
    Review #scope, Review #keys { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Review #scope { text-style: bold; background: $panel; }
    Review #keys { color: $text-muted; }
    Review OptionList, Review OptionList:focus {
        width: 1fr; height: 1fr; max-height: 100%; border: none; border-right: solid $panel; background: $background;
    }
    Review RichLog { width: 3fr; padding: 0 1; background: $background; overflow: auto auto; }
    """
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "leave", "Back"),
        Binding("left", "scope(-1)", "Earlier turn"),
        Binding("right", "scope(1)", "Later turn"),
        Binding("pageup", "page(-1)", "Scroll up", priority=True),
        Binding("pagedown", "page(1)", "Scroll down", priority=True),
        Binding("r", "revert", "Revert the file"),
    ]

    def __init__(self, history: History, entries: Container[str], pieces: list[Piece]) -> None:
        super().__init__()
        self._history, self._entries, self._pieces = history, entries, pieces
        self._scope = 0  # The session; from 1 on, a turn.
        self._files: list[tuple[str, list[Piece]]] = []
        self._reports: list[str] = []
        self._list, self._diff = OptionList(), RichLog(auto_scroll=False, min_width=1)

    def compose(self) -> ComposeResult:
        """The panes."""
        yield Static(id="scope", markup=False)
        yield Horizontal(self._list, self._diff)
        yield Static(KEYS, id="keys", markup=False)

    def on_mount(self) -> None:
        """Begin with the whole session."""
        self.action_scope(0)

    def action_scope(self, step: int) -> None:
        """Go to another turn, or round to the whole session."""
        turns = list({piece.call.turn: piece.call for piece in self._pieces}.values())
        self._scope = (self._scope + step) % (len(turns) + 1)
        turn = turns[self._scope - 1] if self._scope else None
        self._files = list(by_file(one for one in self._pieces if not turn or one.call.turn == turn.turn).items())
        title = f"Turn {self._scope} of {len(turns)}: {turn.title}" if turn else "The whole session"
        count = len(self._files)
        self.query_one("#scope", Static).update(printable(f"{title} · {count} file{'s' * (count != 1)}"))
        place = 0 if step else self._list.highlighted or 0
        self._diff.clear()
        self._list.set_options(Text(printable(f"{letter(own)} {name}")) for name, own in self._files)
        self._list.highlighted = min(place, count - 1) if count else None

    @work(exclusive=True, group="diff")
    async def on_option_list_option_highlighted(self) -> None:
        """Show the file's diff."""
        if (place := self._list.highlighted) is not None:
            text = await asyncio.to_thread(self._coloured_diff, self._files[place][1])
            self._diff.clear().write(text, shrink=False).scroll_home(animate=False)

    def action_page(self, pages: int) -> None:
        """Scroll the diff."""
        self._diff.scroll_relative(y=pages * max(self._diff.size.height - 2, 1), animate=False)

    async def action_revert(self) -> None:
        """Take back what is shown of this file."""
        if (place := self._list.highlighted) is None:
            return
        name, pieces = self._files[place]
        try:
            report = await asyncio.to_thread(self._history.take_back, pieces, f"the changes to {name}")
            self._pieces = await asyncio.to_thread(self._history.standing, self._entries)
        except (PygentError, OSError) as error:
            self.notify(explain(error), severity="error", markup=False)
            return
        self._reports.append(str(report))
        self.notify(str(report), markup=False)
        self.action_scope(0)

    def action_leave(self) -> None:
        """Go back to the conversation."""
        self.dismiss(self._reports)

    def _coloured_diff(self, pieces: list[Piece]) -> Text:
        lines = diff_of(self._history.store.contents, pieces).removesuffix("\n").split("\n")
        text = Text(no_wrap=True)
        for line in lines[:MOST_LINES]:
            style = next((style for start, style in _STYLES if line.startswith(start)), "")
            shown = printable(line[:LONGEST_LINE].removesuffix("\r")).expandtabs(4)
            text.append(f"{shown}{'…' * (len(line) > LONGEST_LINE)}\n", style)
        if len(lines) > MOST_LINES:
            text.append(f"… and {len(lines) - MOST_LINES:,} more lines", "dim")
        return text
