"""A proposed change, split into hunks or edited by hand. Whatever the user does not touch keeps its exact bytes."""

import re
from collections.abc import Container

from pygent.errors import UsageError
from pygent.messages import printable
from pygent.tui.drawing.code import DiffLine
from pygent.workspace.changes import FileChange
from pygent.workspace.diff import LineMatcher

CONTEXT = 2


class Revision:
    """One file's change, as lines. A hunk is a run of changed lines.

    Raises:
        UsageError: The bytes would not survive a round trip through text.
    """

    def __init__(self, change: FileChange) -> None:
        self.change = change
        self._old = self._lines(change.before or b"")
        self._new = self._lines(change.after)
        self.hunks = [span[1:] for span in _spans(self._old, self._new) if span[0] != "equal"]

    @property
    def text(self) -> str:
        """The proposed file, as it is put in an editor."""
        text = "\n".join(map(_shown, self._new))
        return f"{text}\n" if not self._new or self._new[-1].endswith("\n") else text

    def hunk_lines(self, number: int) -> list[DiffLine]:
        """One hunk, with a few unchanged lines around it."""
        old_start, old_end, start, end = self.hunks[number]
        floor = self.hunks[number - 1][3] if number else 0
        ceiling = self.hunks[number + 1][2] if number + 1 < len(self.hunks) else len(self._new)
        runs = (
            (" ", self._new, range(max(start - CONTEXT, floor), start)),
            ("-", self._old, range(old_start, old_end)),
            ("+", self._new, range(start, end)),
            (" ", self._new, range(end, min(end + CONTEXT, ceiling))),
        )
        language = self.change.name.rpartition(".")[2]
        return [DiffLine(sign, _shown(lines[n]), n + 1, language) for sign, lines, run in runs for n in run]

    def without(self, rejected: Container[int]) -> bytes:
        """The file with all hunks applied but these."""
        lines = list(self._new)
        for number, (old_start, old_end, start, end) in reversed(list(enumerate(self.hunks))):
            if number in rejected:
                lines[start:end] = self._old[old_start:old_end]
        return self._bytes(lines)

    def edited(self, text: str) -> bytes:
        """Return the file's bytes for an edited `text`. New lines get the line ending of their neighbours."""
        if text == self.text:
            return self.change.after
        typed = text.removesuffix("\n").split("\n") if text else []
        lines = []
        for kind, start, end, typed_start, typed_end in _spans([_shown(line) for line in self._new], typed):
            ending = self._ending(start)
            kept = self._new[start:end] if kind == "equal" else typed[typed_start:typed_end]
            lines += [line if line.endswith("\n") else line + ending for line in kept]
        if lines and not text.endswith("\n"):
            lines[-1] = _bare(lines[-1])
        mark = "\ufeff" if self._new and self._new[0].startswith("\ufeff") else ""
        return self._bytes([mark, "".join(lines).removeprefix(mark)])

    def _ending(self, line: int) -> str:
        near = next((text for text in reversed(self._new[: line + 1]) if text.endswith("\n")), "")
        return "\r\n" if near.endswith("\r\n") else "\n"

    def _lines(self, data: bytes) -> list[str]:
        try:
            lines = re.findall(r"[^\n]*\n|[^\n]+", data.decode(self.change.encoding, "surrogateescape"))
            if not data or self._bytes(lines) == data:
                return lines
        except UnicodeError:
            pass
        raise UsageError(f"{self.change.name} cannot be changed here without harm to its encoding. Use y or n.")

    def _bytes(self, lines: list[str]) -> bytes:
        try:
            return "".join(lines).encode(self.change.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise UsageError(f'{self.change.name} is in {self.change.encoding}, which has no "{character}".') from None


def _spans(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    return list(LineMatcher(old, new).get_opcodes())


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _shown(line: str) -> str:
    return printable(_bare(line).removeprefix("\ufeff"))
