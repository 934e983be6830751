"""A scrolling list of blocks. It draws only those in view, so a long list is as fast as a short one."""

import re
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from pygent.tui.drawing.canvas import BLANK, Canvas, Drawable
from pygent.tui.drawing.theme import Palette
from pygent.tui.keys import keymap_of

B = TypeVar("B", bound=Drawable)
Place = tuple[int, int]  # A block's index, and a line of that block.

FRAME = 1 / 10  # The minimum seconds between two redraws.
REST = 9  # After a slow redraw, wait this many times as long as it took.
CACHED_BLOCKS = 200
STRIDE = 1 << 20  # A selection identifies a line by one number: its block's index times this, plus its line.


class BlockView(Widget, Generic[B]):
    """A list that scrolls by block and line, not by total lines, so blocks out of view are never measured.

    Attributes:
        blocks: What is shown. After changing it or one of them, call `changed`.
        top: The first place in view, or None to follow the end.
        expanded: Whether what is usually folded away is shown.
    """

    MORE = "↓ more below · PgDn"  # A name in braces becomes the key of that action.

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[B] = []
        self.top: Place | None = None
        self.expanded = False
        self._canvas: Canvas | None = None
        self._drawn: dict[B, list[Strip]] = {}
        self._stale: set[B] = set()
        self._rows: list[Place] = []
        self._strips: list[Strip] = []
        self._due = False
        self._rested_at = 0.0

    def on_mount(self) -> None:
        """Redraw when the theme changes."""
        self.app.theme_changed_signal.subscribe(self, lambda _theme: self.redraw())

    @property
    def overflows(self) -> bool:
        """Whether there are more lines than fit."""
        return any(islice(self._from((0, 0)), self.size.height, None))

    def add(self, block: B) -> None:
        """Append a block."""
        self.blocks.append(block)
        self.changed()

    def fill(self, blocks: Sequence[B], top: Place | None = None) -> None:
        """Replace the blocks."""
        self.blocks = list(blocks)
        self.top = top
        self._rows = []
        self.redraw()

    def changed(self, block: B | None = None) -> None:
        """Draw a block again, soon."""
        if block in self._drawn:
            self._stale.add(block)
        if not self._due and self.is_running:
            self._due = True
            self.set_timer(max(self._rested_at - time.monotonic(), 0.005), self._next_frame)

    def redraw(self) -> None:
        """Draw everything again."""
        self._canvas = None
        self.refresh()

    def draw_block(self, index: int, canvas: Canvas) -> list[Strip]:
        """The lines of one block."""
        return self.blocks[index].draw(canvas)

    def lines_of(self, index: int) -> list[Strip]:
        """Return the lines of one block, from the cache if possible."""
        canvas = self._canvas or self._fit(self.size.width)
        if (lines := self._drawn.pop(self.blocks[index], None)) is None:
            lines = self.draw_block(index, canvas)
        if lines:
            self._drawn[self.blocks[index]] = lines
        if len(self._drawn) > CACHED_BLOCKS:
            del self._drawn[next(iter(self._drawn))]
        return lines

    def scroll_lines(self, lines: int, start: Place | None = None) -> None:
        """Move the view. Once it reaches the end, it follows it again."""
        start = start or self.top or self._last_top()
        end = self._last_top()
        places = self._before(start) if lines < 0 else islice(self._from(start), 1, None)
        top = [start, *islice(places, abs(lines))][-1]
        self.top = top if top < end else None
        self.refresh()

    def page(self, pages: int) -> None:
        """Move the view by its own height, less a little overlap."""
        self.scroll_lines(pages * max(self.size.height - 2, 1))

    def block_at(self, event: events.MouseEvent) -> B | None:
        """The block under the pointer."""
        offset = event.get_content_offset(self)
        return self.blocks[self._rows[offset.y][0]] if offset and offset.y < len(self._rows) else None

    def on_mouse_scroll_up(self) -> None:
        """Scroll."""
        self.scroll_lines(-3)

    def on_mouse_scroll_down(self) -> None:
        """Scroll."""
        self.scroll_lines(3)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """For `height: auto`: all its lines, counted no further than a screenful."""
        self._fit(width)
        return len(list(islice(self._from((0, 0)), viewport.height)))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Work out what is in view, then draw it."""
        began = time.thread_time()
        canvas = self._fit(self.size.width)
        height = self.size.height
        rows = list(islice(self._from(self.top or self._last_top()), height + 1))
        self._rows = rows[:height]
        self._strips = [self.lines_of(index)[line] for index, line in self._rows]
        if len(rows) > height > 1:
            self._rows.pop()
            more = re.sub(r"\{(\w+)}", lambda name: canvas.keymap.key_of(name[1]), self.MORE)
            self._strips[-1] = canvas.line(Text(), right=Text(more, f"bold {canvas.palette.warning}"))
        lines = super().render_lines(crop)
        self._rested_at = time.monotonic() + max(FRAME, min(REST * (time.thread_time() - began), 1))
        return lines

    def render_line(self, y: int) -> Strip:
        """One line of the view."""
        line = self._strips[y] if y < len(self._strips) else BLANK
        line = line.adjust_cell_length(self.size.width).apply_style(self.rich_style)
        if not self._rows:
            return line
        index, row = self._rows[min(y, len(self._rows) - 1)]
        number = index * STRIDE + row + max(y - len(self._rows) + 1, 0)
        if self.text_selection and (span := self.text_selection.get_span(number)):
            line = restyle(line, span[0], len(line.text) if span[1] < 0 else span[1], Style(reverse=True))
        return self.decorate(line, (index, row)).apply_offsets(0, number)

    def decorate(self, line: Strip, place: Place) -> Strip:
        """Modify a line just before it is shown. Subclasses can override this."""
        return line

    def selection_updated(self, selection: Selection | None) -> None:
        """Stop following the end while text is selected."""
        if selection and self._rows:
            self.top = self._rows[0]
        elif self.top:
            self.scroll_lines(0)
        self.refresh()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        """The selected text. A selection with an open end stops at the edge of the view."""
        first, last = (self._rows[0], self._rows[-1]) if self._rows else ((0, 0), (0, 0))
        last = divmod(selection.end.y, STRIDE) if selection.end else last
        lines = []
        for index, row in self._from(divmod(selection.start.y, STRIDE) if selection.start else first):
            if (index, row) > last:
                break
            start, end = selection.get_span(index * STRIDE + row) or (0, 0)
            lines.append(self.lines_of(index)[row].text[start : None if end < 0 else end].rstrip())
        return "\n".join(lines), "\n"

    def _fit(self, width: int) -> Canvas:
        if not self._canvas or self._canvas.width != max(width, 4):
            app = self.app
            self._canvas = Canvas(
                app.console, max(width, 4), Palette.of(app.current_theme), self.expanded, keymap_of(app)
            )
            self._drawn.clear()
        return self._canvas

    def _next_frame(self) -> None:
        self._due = False
        while self._stale:
            self._drawn.pop(self._stale.pop(), None)
        self.refresh()

    def _last_top(self) -> Place:
        return [(0, 0), *islice(self._before((len(self.blocks), 0)), self.size.height)][-1]

    def _from(self, start: Place) -> Iterator[Place]:
        for index in range(start[0], len(self.blocks)):
            yield from ((index, row) for row in range(start[1] * (index == start[0]), len(self.lines_of(index))))

    def _before(self, start: Place) -> Iterator[Place]:
        for index in reversed(range(min(start[0] + 1, len(self.blocks)))):
            height = len(self.lines_of(index))
            yield from ((index, row) for row in reversed(range(min(start[1], height) if index == start[0] else height)))


def restyle(line: Strip, start: int, end: int, style: Style) -> Strip:
    """A line with a style on some of its characters."""
    left = cell_len(line.text[:start])
    right = cell_len(line.text[:end])
    return Strip.join([line.crop(0, left), line.crop(left, right).apply_style(style), line.crop(right)])
