"""A screen with a list of changed files on the left, and the chosen one's diff on the right."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.strip import Strip

from pygent.tui.drawing.canvas import Canvas, one_line
from pygent.tui.drawing.code import Diff, diff_pieces, line_counts
from pygent.tui.drawing.sections import file_row
from pygent.tui.widgets.block_view import BlockView


@dataclass(eq=False)
class ReviewedFile:
    """One row of the list. `diff` may block."""

    letter: str
    name: str
    diff: Callable[[], str]
    counts: tuple[int, int] | None = None
    current: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw the row."""
        row = file_row(replace(canvas, width=canvas.width - 2), self.letter, self.name, self.counts)
        mark = replace(canvas, width=2).line(Text("▸" if self.current else "", canvas.palette.primary))
        line = Strip.join([mark, row])
        return [line.apply_style(Style.parse(canvas.palette.raised) + Style(bold=True)) if self.current else line]


class FileReview(ModalScreen[bool | None]):
    """The base of the review screens. `keys` is the line of hints below it."""

    DEFAULT_CSS = """
    FileReview.sheet > Vertical { max-width: 200; padding: 0 1; }
    FileReview #files { width: 28%; min-width: 22; max-width: 48; }
    FileReview #diff { width: 1fr; margin-left: 1; padding-left: 1; border-left: solid $panel; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back"),
        Binding("up,k", "move(-1)", "Previous file"),
        Binding("down,j", "move(1)", "Next file"),
        Binding("pageup", "page(-1)", "Scroll up", priority=True),
        Binding("pagedown,space", "page(1)", "Scroll down", priority=True),
    ]

    def __init__(self, keys: str) -> None:
        super().__init__(classes="sheet")
        self._at = 0
        self._box = Vertical()
        self._box.border_subtitle = keys
        self._list = BlockView[ReviewedFile]()
        self._list.id = "files"
        self._list.MORE = "↓ more"
        self._diff = BlockView[Diff]()
        self._diff.id = "diff"

    def compose(self) -> ComposeResult:
        """Build the panes."""
        with self._box:
            yield Horizontal(self._list, self._diff)

    def show_files(self, title: str, files: list[ReviewedFile], place: int = 0) -> None:
        """Replace the list, and choose one of its files."""
        self._box.border_title = Text(one_line(title))
        self._diff.fill([])
        self._list.fill(files, (0, 0))
        self._choose(place)
        self._count_lines(one_line(title))

    def action_move(self, step: int) -> None:
        """Go to the file before or after."""
        self._choose(self._at + step)

    def on_click(self, event: events.Click) -> None:
        """Go to the file that was clicked."""
        if event.widget is self._list and (file := self._list.block_at(event)):
            self._choose(self._list.blocks.index(file))

    def _choose(self, place: int) -> None:
        files = self._list.blocks
        self._at = max(min(place, len(files) - 1), 0)
        for number, file in enumerate(files):
            file.current = number == self._at
        self._list.redraw()
        if files:
            self._list.scroll_lines(-(self._list.size.height // 2), (self._at, 0))
            self._show_diff(files[self._at])

    @work(exclusive=True, group="diff")
    async def _show_diff(self, file: ReviewedFile) -> None:
        self._diff.fill(await asyncio.to_thread(lambda: diff_pieces(file.diff())), (0, 0))

    @work(exclusive=True, group="counts")
    async def _count_lines(self, title: str) -> None:
        """Add the counts as they become known, so that a long list opens at once."""
        added = removed = 0
        for file in self._list.blocks:
            file.counts = line_counts(await asyncio.to_thread(file.diff))
            self._list.changed(file)
            added += file.counts[0]
            removed += file.counts[1]
        self._box.border_title = Text(f"{title} · +{added:,} -{removed:,}")

    def action_page(self, pages: int) -> None:
        """Scroll the diff."""
        self._diff.page(pages)
