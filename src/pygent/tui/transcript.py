"""The conversation, drawn through the line API: a widget for each message does not scale."""

from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from pygent.tui.blocks import Block, Kind

FRAME = 1 / 20  # Seconds between redraws of a reply that streams.


class Transcript(ScrollView, can_focus=False):
    """Renders only the newest blocks, and older ones as the user scrolls up to them."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._drawn: dict[int, list[Strip]] = {}
        self._lines: list[Strip] = []
        self._first: int | None = None
        self._streaming = False
        self._redraw_due = False

    def add(self, kind: Kind, text: str) -> None:
        """Append a block."""
        self._streaming = False
        self.blocks.append(Block(kind, text))
        self._schedule()

    def stream(self, text: str) -> None:
        """Append to the reply that is coming in."""
        if not self._streaming:
            self.add("reply", "")
            self._streaming = True
        self.blocks[-1].text += text
        self._drawn.pop(len(self.blocks) - 1, None)
        self._schedule()

    def end_reply(self) -> None:
        """Make the next streamed text a block of its own."""
        self._streaming = False

    def clear(self) -> None:
        """Drop all blocks."""
        self.blocks, self._first, self._streaming = [], None, False
        self.on_resize()

    def on_resize(self) -> None:
        """Wrap again."""
        self._drawn.clear()
        self._schedule()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Reach further back when the top comes near."""
        super().watch_scroll_y(old_value, new_value)
        if self._first and new_value < self.size.height:
            self._schedule()

    def render_line(self, y: int) -> Strip:
        """One line of the view."""
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        line = self._lines[index] if index < len(self._lines) else Strip.blank(width)
        return line.crop_extend(0, width, None).apply_style(self.rich_style)

    def _schedule(self) -> None:
        if not self._redraw_due:
            self._redraw_due = True
            self.set_timer(FRAME, self._redraw)

    def _redraw(self) -> None:
        self._redraw_due = False
        if not (self.size.width and self.is_attached):
            return
        following, position = self.is_vertical_scroll_end, self.scroll_offset.y
        first = len(self.blocks) if self._first is None else self._first
        while first and position < 2 * self.size.height:
            first -= 1
            position += len(self._draw(first))
        self._first = first if self.blocks else None
        self._lines = [line for index in range(first, len(self.blocks)) for line in self._draw(index)]
        self.virtual_size = Size(self.scrollable_content_region.width, len(self._lines))
        self.scroll_to(y=self.max_scroll_y if following else position, animate=False, immediate=True, force=True)
        self.refresh()

    def _draw(self, index: int) -> list[Strip]:
        if index not in self._drawn:
            console = self.app.console
            options = console.options.update(width=self.scrollable_content_region.width, height=None)
            lines = console.render_lines(self.blocks[index].draw(self.app.current_theme), options)
            self._drawn[index] = [Strip(line) for line in lines]
        return self._drawn[index]
