"""Reads one page of a file for the model, however large the file is."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pygent.config import text
from pygent.errors import ToolError
from pygent.messages import Image
from pygent.workspace import notebooks
from pygent.workspace.images import MAX_IMAGE_BYTES, as_image, image_kind
from pygent.workspace.paths import Workspace

MAX_LINE = 2000
MAX_WHOLE_BYTES = 32 << 20  # A larger file is never held in memory, and its lines are not counted.
MAX_REDACTED_BYTES = 4 << 20  # Up to this size, secrets are redacted before a page is cut, which could split one.
_KINDS = {
    b"%PDF-": "a PDF document",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip data",
    b"\x7fELF": "a compiled program or library",
    b"SQLite format 3\0": "an SQLite database",
}


def image(path: Path, name: str) -> Image | None:
    """The file as an image, if it is in a format that models accept."""
    return as_image(_head(path, MAX_IMAGE_BYTES + 1), name) if image_kind(_head(path)) else None


def page(workspace: Workspace, path: Path, name: str, offset: int, limit: int, column: int, room: int) -> str:
    """Numbered lines of a regular file, in at most about `room` characters, with a note on what is left out."""
    size = path.stat().st_size
    head = _head(path)
    cells = notebooks.as_text(path.read_bytes()) if path.suffix == ".ipynb" and size <= MAX_WHOLE_BYTES else None
    try:
        if head.startswith(b"%PDF-"):
            raise text.BinaryError
        pieces = text.stream(path) if cells is None else iter([cells])
        lines = _Lines([workspace.redact("".join(pieces))] if size <= MAX_REDACTED_BYTES else pieces)
        shown = list(_numbered(lines, offset, limit, column, room))
    except text.BinaryError:
        kind = next((f" ({kind})" for magic, kind in _KINDS.items() if head.startswith(magic)), "")
        raise ToolError(f"{name} is a binary file{kind} of {size:,} bytes. Look into it with a command.") from None
    if not shown:
        total = lines.skip()
        return f"[The file has {total:,} lines, so none is at offset {offset}.]" if total else "[The file is empty.]"
    if not lines.at_end():
        extent = f"{lines.skip():,} lines" if size <= MAX_WHOLE_BYTES else f"{size:,} bytes"
        shown.append(f"[The file has {extent}. Continue with offset={offset + len(shown)}.]")
    return "\n".join(shown)


def _head(path: Path, size: int = 16) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _numbered(lines: "_Lines", offset: int, limit: int, column: int, room: int) -> Iterator[str]:
    lines.skip(offset - 1)
    width = room if limit == 1 else min(MAX_LINE, room // 2)
    for number in range(offset, offset + limit):
        if room <= 0 or lines.at_end():
            return
        line, more = lines.take(column - 1, width)
        if more:
            line += f" [The line continues: offset={number}, limit=1, column={column + width}.]"
        yield (line := f"{number}\t{line}")
        room -= len(line) + 1


class _Lines:
    """A cursor over text that comes in chunks. It holds only one chunk at a time."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = iter(pieces)
        self._piece = ""
        self._at = 0
        self._passed = 0
        self._in_line = False

    def skip(self, count: float = float("inf")) -> int:
        """Skip `count` lines, or all of them. Returns the total number of lines consumed."""
        goal = self._passed + count
        while self._passed < goal and not self.at_end():
            if self._passed + (endings := self._piece.count("\n", self._at)) < goal:
                self._passed = self._passed + endings
                self._at = len(self._piece)
            while self._passed < goal and self._at < len(self._piece):
                self._passed = self._passed + 1
                self._at = self._piece.index("\n", self._at) + 1
            self._in_line = self._piece[self._at - 1] != "\n"
        return self._passed + self._in_line

    def take(self, start: int, width: int) -> tuple[str, bool]:
        """Consume one line. Returns `width` characters of it from `start`, and whether more follow."""
        kept = ""
        length = 0
        while not self.at_end():
            end = self._piece.find("\n", self._at)
            part = self._piece[self._at : end if end >= 0 else None]
            kept += part[max(start - length, 0) : max(start + width - length, 0)]
            length += len(part)
            self._at += len(part) + (end >= 0)
            if end >= 0:
                break
        self._passed += 1
        return kept, length > start + width

    def at_end(self) -> bool:
        """Whether no text is left."""
        while self._at == len(self._piece):
            if (piece := next(self._pieces, None)) is None:
                return True
            self._piece = piece
            self._at = 0
        return False
