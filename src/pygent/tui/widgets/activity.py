"""The list of tool calls in the side panel, and the sections that are pinned in place."""

from textual.strip import Strip

from pygent.tui.drawing.calls import CallView
from pygent.tui.drawing.canvas import Canvas, Drawable
from pygent.tui.drawing.sections import heading
from pygent.tui.widgets.block_view import BlockView


class Activity(BlockView[CallView]):
    """Every call in one line, with its tool, its state and its time."""

    MORE = "↓ newer below"

    def draw_block(self, index: int, canvas: Canvas) -> list[Strip]:
        """A call's line."""
        return [self.blocks[index].draw_row(canvas)]


class ActivityHeading:
    """The line above the calls."""

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw the line."""
        return [heading(canvas, "Tool calls", hint=canvas.keymap.hint("calls"))]


class Pinned(BlockView[Drawable]):
    """Shows one section, and takes no space when there is none."""

    MORE = "…"

    def __init__(self, name: str) -> None:
        super().__init__()
        self.add_class(name)

    def show(self, section: Drawable | None) -> None:
        """Replace the section."""
        if section or self.blocks:
            self.fill([section] if section else [], (0, 0))
            self.set_class(section is not None, "filled").refresh(layout=True)
