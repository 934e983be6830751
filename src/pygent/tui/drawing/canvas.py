"""Turns text into lines of a given width."""

from dataclasses import dataclass
from typing import Protocol

from rich.console import Console
from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip

from pygent.messages import printable
from pygent.tui.drawing.theme import Palette
from pygent.tui.keys import DEFAULT_KEYMAP, Keymap

BLANK = Strip([], 0)


@dataclass(frozen=True)
class Canvas:
    """Where something is drawn. With `expanded`, what is usually folded away is shown."""

    console: Console
    width: int
    palette: Palette
    expanded: bool = False
    keymap: Keymap = DEFAULT_KEYMAP

    def wrap(self, text: Text, lead: Text | str = "", fill: str = "") -> list[Strip]:
        """Wrap text, with `lead` before its first line and as much space before the rest, on a background."""
        lead = Text(lead) if isinstance(lead, str) else lead
        indent = Text(" " * lead.cell_len)
        lines = text.wrap(self.console, max(self.width - lead.cell_len, 2), overflow="fold", tab_size=4)
        return [self.line(Text.assemble(indent if n else lead, line), fill) for n, line in enumerate(lines)]

    def line(self, text: Text, fill: str = "", right: Text | None = None) -> Strip:
        """One line, cut short if need be, with `right` at its far end."""
        line = Text.assemble(text, style=fill)
        line.expand_tabs(4)
        line.truncate(max(self.width - (right.cell_len + 1 if right else 0), 1), overflow="ellipsis", pad=True)
        if right:
            line.append(" ").append_text(right)
        # Rich leaves out a text's own style unless it has spans.
        return Strip(Segment.apply_style(line.render(self.console), self.console.get_style(fill or "none")))

    def sentence(self, start: Text, middle: Text, end: Text) -> Strip:
        """One line in which the middle is cut short first."""
        middle = middle.copy()
        middle.truncate(max(self.width - start.cell_len - end.cell_len, 12), overflow="ellipsis")
        return self.line(Text.assemble(start, middle, end))

    def note(self, text: str) -> Strip:
        """Draw one line of muted text."""
        return self.line(Text(one_line(text), self.palette.muted))


class Drawable(Protocol):
    """Anything that a `BlockView` can show."""

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw its lines."""


def one_line(text: str) -> str:
    """The start of any text, safe to show in a single line."""
    return " ".join(printable(text[:400]).split())


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in "1 line" and "2,000 lines"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    """A length of time, as in "0.4s", "12s" and "3m 05s"."""
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 and seconds % 1 else f"{int(seconds)}s"
    return f"{int(seconds // 60)}m {int(seconds % 60):02}s"
