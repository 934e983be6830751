"""The screen on which single hunks are accepted or rejected."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.strip import Strip

from pygent.tui.approval.revision import Revision
from pygent.tui.drawing.canvas import BLANK, Canvas, one_line
from pygent.tui.drawing.code import Diff
from pygent.tui.screens.scrollable_modal import ScrollableModal


@dataclass(eq=False)
class Hunk:
    """One hunk, and whether the user accepts it."""

    revision: Revision
    number: int
    accepted: bool = True
    current: bool = False

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw a heading that says whether it is accepted, and its lines."""
        palette = canvas.palette
        lines = self.revision.hunk_lines(self.number)
        verdict = ("✓ accepted", palette.success) if self.accepted else ("✗ rejected", palette.error)
        place = f"  {one_line(self.revision.change.name)} · {self.number + 1} of {len(self.revision.hunks)}"
        heading = Text.assemble(("▸ " if self.current else "  ", palette.primary), verdict, place)
        fill = f"bold {palette.raised}" if self.current and palette.raised != "none" else ""
        return [canvas.line(heading, fill), *Diff(lines, digits=5).draw(canvas), BLANK]


class HunkPicker(ScrollableModal[dict[str, bytes]]):
    """Returns the bytes to write for each file that has a rejected hunk."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("up,k", "move(-1)"),
        ("down,j", "move(1)"),
        ("space", "mark(None)"),
        ("y", "mark(True)"),
        ("n", "mark(False)"),
        ("ctrl+s", "apply"),  # Not Enter, which ends every sentence.
    ]

    def __init__(self, revisions: list[Revision]) -> None:
        super().__init__("Choose the hunks to apply", "y accept · n reject · ↑↓ move · Ctrl+S applies · Esc goes back")
        self._hunks = [Hunk(revision, number) for revision in revisions for number in range(len(revision.hunks))]
        self._at = 0
        self._hunks[0].current = True
        self.view.fill(self._hunks, (0, 0))

    def action_move(self, step: int) -> None:
        """Go to the hunk before or after."""
        self._hunks[self._at].current = False
        self._at = min(max(self._at + step, 0), len(self._hunks) - 1)
        self._hunks[self._at].current = True
        self.view.redraw()
        self.view.scroll_lines(-3, (self._at, 0))

    def action_mark(self, accepted: bool | None) -> None:
        """Accept or reject the hunk and move to the next. With None, toggle it."""
        hunk = self._hunks[self._at]
        hunk.accepted = not hunk.accepted if accepted is None else accepted
        self.action_move(0 if accepted is None else 1)

    def action_apply(self) -> None:
        """Return the contents."""
        rejected: dict[Revision, set[int]] = {}
        for hunk in self._hunks:
            if not hunk.accepted:
                rejected.setdefault(hunk.revision, set()).add(hunk.number)
        self.dismiss({revision.change.name: revision.without(numbers) for revision, numbers in rejected.items()})
