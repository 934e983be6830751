"""One call in full: its arguments, its diff and its result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import BindingType
from textual.strip import Strip

from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.canvas import Canvas, Drawable
from pygent.tui.drawing.code import code_pieces, diff_pieces
from pygent.tui.screens.scrollable_modal import Heading, ScrollableModal


@dataclass(eq=False)
class _Title:
    call: CallView

    def draw(self, canvas: Canvas) -> list[Strip]:
        return [self.call.draw_row(canvas)]


class CallDetails(ScrollableModal[None]):
    """Shows one of the session's calls, and steps to its neighbours."""

    BINDINGS: ClassVar[list[BindingType]] = [("left", "step(-1)"), ("right", "step(1)"), ("ctrl+o", "dismiss")]

    def __init__(self, calls: Sequence[CallView], index: int) -> None:
        super().__init__("", "← → other calls · ↑↓ scroll · Esc goes back")
        self._calls = calls
        self._index = index
        self.action_step(0)

    def action_step(self, step: int) -> None:
        """Show the call before or after."""
        self._index = min(max(self._index + step, 0), len(self._calls) - 1)
        call = self._calls[self._index]
        pieces: list[Drawable] = [_Title(call), Heading("Arguments")]
        for name, value in call.event.arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            pieces += code_pieces(f"{name}:" + ("\n" if "\n" in text else " ") + text.rstrip("\n"))
        if call.diff:
            pieces += [Heading("Diff"), *diff_pieces(call.diff)]
        if output := call.output or call.live:
            heading = "Output so far" if call.state == "running" else "Result"
            pieces += [Heading(heading), *code_pieces(output.rstrip("\n"))]
        self.box.border_title = f"Call {self._index + 1} of {len(self._calls)}"
        self.view.fill(pieces, (0, 0))
