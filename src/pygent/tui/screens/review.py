"""The screen of `/diff`: what the agent changed, for the session or by turn, with a way to revert one file."""

import asyncio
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

from pygent.errors import PygentError, explain
from pygent.messages import printable
from pygent.runtime import Agent
from pygent.tui.changed_files import FileDiffs
from pygent.tui.drawing.canvas import Canvas, count, one_line
from pygent.tui.drawing.code import Diff, diff_pieces
from pygent.tui.drawing.sections import file_row
from pygent.tui.widgets.block_view import BlockView
from pygent.workspace.undo.history import RecordedChange
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.review import for_review, letter


@dataclass(eq=False)
class _File:
    name: str
    changes: list[RecordedChange]
    counts: tuple[int, int] | None = None
    current: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        row = file_row(replace(canvas, width=canvas.width - 2), letter(self.changes), self.name, self.counts)
        mark = replace(canvas, width=2).line(Text("▸" if self.current else "", canvas.palette.primary))
        line = Strip.join([mark, row])
        return [line.apply_style(Style.parse(canvas.palette.raised) + Style(bold=True)) if self.current else line]


class Review(ModalScreen[None]):
    """Files, git work and snapshots on the left, and the chosen one's diff on the right.

    Attributes:
        reports: The reports of the reverts so far.
    """

    DEFAULT_CSS = """
    Review.sheet > Vertical { max-width: 200; padding: 0 1; }
    Review #files { width: 28%; min-width: 22; max-width: 48; }
    Review #diff { width: 1fr; margin-left: 1; padding-left: 1; border-left: solid $panel; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back"),
        Binding("up,k", "move(-1)", "Previous file"),
        Binding("down,j", "move(1)", "Next file"),
        Binding("left", "scope(-1)", "Earlier turn"),
        Binding("right", "scope(1)", "Later turn"),
        Binding("pageup", "page(-1)", "Scroll up", priority=True),
        Binding("pagedown,space", "page(1)", "Scroll down", priority=True),
        Binding("r", "revert", "Revert the file"),
    ]

    def __init__(self, agent: Agent, changes: list[RecordedChange]) -> None:
        super().__init__(classes="sheet")
        self._agent = agent
        self._changes = changes
        self._diffs = FileDiffs(agent.settings)
        self._scope = 0  # The session; from 1 on, a turn.
        self._at = 0
        self.reports: list[Report] = []
        self._box = Vertical()
        self._list = BlockView[_File]()
        self._list.id = "files"
        self._list.MORE = "↓ more"
        self._diff = BlockView[Diff]()
        self._diff.id = "diff"

    def compose(self) -> ComposeResult:
        """Build the panes."""
        with self._box:
            self._box.border_subtitle = "↑↓ file · ←→ turn · PgUp PgDn scroll · r reverts it · Esc goes back"
            yield Horizontal(self._list, self._diff)

    def on_mount(self) -> None:
        """Begin with the whole session."""
        self.action_scope(0)

    def action_scope(self, step: int) -> None:
        """Go to another turn, wrapping around to the whole session."""
        turns = list({change.call.turn: change.call for change in self._changes}.values())
        self._scope = (self._scope + step) % (len(turns) + 1)
        turn = turns[self._scope - 1] if self._scope else None
        files = for_review([one for one in self._changes if not turn or one.call.turn == turn.turn])
        paths = sum(changes[0].change.of_path for changes in files.values())
        title = f"Turn {self._scope} of {len(turns)}: {turn.title[:60]}" if turn else "The whole session"
        title = one_line(f"{title} · {count(paths, 'file')}")
        self._box.border_title = Text(title)
        self._diff.fill([])
        self._list.fill([_File(name, changes) for name, changes in files.items()], (0, 0))
        self._choose(0 if step else self._at)
        self._count_lines(title)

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
    async def _show_diff(self, file: _File) -> None:
        self._diff.fill(await asyncio.to_thread(lambda: diff_pieces(self._diffs.diff(file.changes))), (0, 0))

    @work(exclusive=True, group="counts")
    async def _count_lines(self, title: str) -> None:
        """Add the counts as they become known, so that a long list opens at once."""
        added = removed = 0
        for file in self._list.blocks:
            file.counts = await asyncio.to_thread(self._diffs.counts, file.changes)
            self._list.changed(file)
            added += file.counts[0]
            removed += file.counts[1]
        self._box.border_title = Text(f"{title} · +{added:,} -{removed:,}")

    def action_page(self, pages: int) -> None:
        """Scroll the diff."""
        self._diff.page(pages)

    async def action_revert(self) -> None:
        """Revert the changes shown for this file."""
        if not self._list.blocks:
            return
        file = self._list.blocks[self._at]
        try:
            report = await self._agent.revert(file.changes, f"the changes to {file.name}")
            self._changes = await self._agent.changes()
        except (PygentError, OSError) as error:
            self.notify(printable(explain(error)), severity="error", markup=False)
            return
        self.reports.append(report)
        self.notify(str(report), markup=False)
        self.action_scope(0)
