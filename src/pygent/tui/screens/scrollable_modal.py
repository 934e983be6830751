"""A box over the whole screen, for reading something long."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.strip import Strip

from pygent.tui.drawing.canvas import BLANK, Canvas, Drawable
from pygent.tui.widgets.block_view import BlockView

Answer = TypeVar("Answer")


@dataclass(eq=False)
class Heading:
    """A section title."""

    text: str

    def draw(self, canvas: Canvas) -> list[Strip]:
        """The title, below a blank line."""
        return [BLANK, canvas.line(Text(self.text, f"bold {canvas.palette.primary}"))]


class ScrollableModal(ModalScreen[Answer | None]):
    """A modal screen whose `view` scrolls from the keyboard. Esc returns None."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "lines(-1)"),
        ("down", "lines(1)"),
        ("pageup", "page(-1)"),
        ("pagedown,space", "page(1)"),
        ("escape,q", "dismiss"),
    ]

    def __init__(self, title: str, keys: str) -> None:
        super().__init__(classes="sheet")
        self.view = BlockView[Drawable]()
        self.box = Vertical(self.view)
        self.box.border_title = title
        self.box.border_subtitle = keys

    def compose(self) -> ComposeResult:
        """Build the box."""
        yield self.box

    def action_lines(self, lines: int) -> None:
        """Scroll by lines."""
        self.view.scroll_lines(lines)

    def action_page(self, pages: int) -> None:
        """Scroll by pages."""
        self.view.page(pages)
