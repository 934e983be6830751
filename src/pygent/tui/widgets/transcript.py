"""The conversation."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TypeGuard

from rich.style import Style
from textual.strip import Strip

from pygent.tui.drawing.blocks import Block, Kind
from pygent.tui.drawing.calls import CallView, draw_reads
from pygent.tui.drawing.canvas import BLANK, Canvas
from pygent.tui.widgets.block_view import BlockView, Place, restyle


class Transcript(BlockView[Block | CallView]):
    """Messages, notices and calls. A run of reads is one line."""

    MORE = "↓ newer below · {bottom}"

    def __init__(self) -> None:
        super().__init__()
        self._streaming: dict[Kind, Block] = {}
        self._search_pattern: re.Pattern[str] | None = None
        self._found: Place | None = None

    @property
    def replies(self) -> list[str]:
        """The model's replies, oldest first."""
        return [block.text for block in self.blocks if isinstance(block, Block) and block.kind == "reply"]

    def stream(self, kind: Kind, text: str) -> None:
        """Append to the reply or the reasoning that is streaming."""
        if kind not in self._streaming:
            self.add(self._streaming.setdefault(kind, Block(kind, "")))
        self._streaming[kind].text += text
        self.changed(self._streaming[kind])

    def end_reply(self, kept: str | None = None) -> None:
        """Make the next streamed text a block of its own. `kept` replaces what was streamed."""
        if kept is not None and (kept or "reply" in self._streaming):
            self.stream("reply", "")
            self._streaming["reply"].text = kept
        self._streaming = {}

    def drop_reply(self) -> None:
        """Remove the streamed part of a reply that will be retried."""
        for block in self._streaming.values():
            block.text = ""
            self.changed(block)
        self._streaming = {}

    def draw_block(self, index: int, canvas: Canvas) -> list[Strip]:
        """A block, below a blank line unless it is one of a run of calls."""
        block = self.blocks[index]
        if isinstance(block, Block):
            return [BLANK, *block.draw(canvas)] if block.text.strip() else []
        previous = self.blocks[index - 1] if index else None
        follows_call = isinstance(previous, CallView) and not (block.by_user or previous.by_user or previous.diff)
        gap = [] if follows_call else [BLANK]
        if canvas.expanded or not block.is_plain_read:
            return [*gap, *block.draw(canvas)]
        if self._is_read_beside(previous, block):
            return []
        reads = [block]
        for following in islice(self.blocks, index + 1, None):
            if not self._is_read_beside(following, block):
                break
            reads.append(following)
        return [*gap, *(block.draw(canvas) if len(reads) == 1 else [draw_reads(reads, canvas)])]

    def call_changed(self, call: CallView) -> None:
        """Draw a call again. A read that has finished may join a run, so the reads in view are drawn again too."""
        self.changed(call)
        if call.is_plain_read:
            for block in list(self._drawn):
                if isinstance(block, CallView) and block.is_plain_read:
                    self.changed(block)

    @staticmethod
    def _is_read_beside(block: Block | CallView | None, read: CallView) -> TypeGuard[CallView]:
        return isinstance(block, CallView) and block.is_plain_read and block.depth == read.depth

    def find(self, words: str, step: int = 0) -> bool:
        """Go to the newest line that holds some words or, with a step of -1 or 1, to the match before or after."""
        self._search_pattern = re.compile(re.escape(words), re.IGNORECASE) if words else None
        if not step:
            self._found = None
        start = self._found or (len(self.blocks), 0)
        if found := next(self._matches(start, step or -1), None):
            self._found = found
            self.scroll_lines(-(self.size.height // 2), found)
        self.refresh()
        return bool(found)

    def decorate(self, line: Strip, place: Place) -> Strip:
        """Highlight the search text."""
        style = Style(reverse=True, bold=True) if place == self._found else Style(underline=True, bold=True)
        for match in self._search_pattern.finditer(line.text) if self._search_pattern else ():
            line = restyle(line, *match.span(), style)
        return line

    def _matches(self, start: Place, step: int) -> Iterator[Place]:
        last = len(self.blocks) - 1
        for index in range(min(start[0], last), -1, -1) if step < 0 else range(start[0], last + 1):
            if (
                self._search_pattern
                and self._search_pattern.search(self.blocks[index].text)
                and (lines := self.lines_of(index))
            ):
                # A match that is folded away, or broken over two lines, counts as one at the top of its block.
                rows = [row for row, line in enumerate(lines) if self._search_pattern.search(line.text)] or [0]
                places = [(index, row) for row in rows[::step]]
                yield from (place for place in places if (place < start if step < 0 else place > start))
