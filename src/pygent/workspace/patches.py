"""Parses OpenAI's patch format, and applies its chunks to a text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from pygent.errors import ToolError
from pygent.workspace.matching import plain_punctuation

_FILE_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: *(.+?)\s*")
_MOVE = re.compile(r"\*\*\* Move to: *(.+?)\s*")
_LINE = re.compile(r"([^\r\n]*)(\r\n|\n|\r|\Z)")
# Lines are compared in each of these ways in turn, and the first that finds the chunk wins.
_COMPARISONS: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: plain_punctuation(line).strip(),
)


@dataclass
class Chunk:
    """One change in a file.

    Attributes:
        anchors: Lines to find first, each after the one before, such as a class and then its method.
        lines: Each line with its sign: " ", "-" or "+".
        at_end: Whether the chunk must match at the end of the file.
    """

    anchors: list[str] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)
    at_end: bool = False


@dataclass
class FilePatch:
    """The part of a patch for one file. A new file has one chunk, of added lines."""

    action: Literal["Add", "Delete", "Update"]
    path: str
    move_to: str | None = None
    chunks: list[Chunk] = field(default_factory=list)

    @property
    def added_text(self) -> str:
        """The content of a new file."""
        return "".join(f"{text}\n" for chunk in self.chunks for _, text in chunk.lines)


def parse(patch: str) -> list[FilePatch]:
    """Parse a patch, or raise a `ToolError` that names the line that is wrong."""
    lines = patch.strip().replace("\r\n", "\n").split("\n")
    if lines[0].strip() != "*** Begin Patch" or lines[-1].strip() != "*** End Patch":
        raise ToolError("A patch must start with the line *** Begin Patch, and end with the line *** End Patch.")
    files: list[FilePatch] = []
    for number, line in enumerate(lines[1:-1], 2):
        if header := _FILE_HEADER.fullmatch(line):
            files.append(FilePatch(header[1], header[2]))  # type: ignore[arg-type]
        elif not (files and _add_line(files[-1], line)) and line.strip():
            raise ToolError(
                f"Line {number} of the patch is not valid there: {line[:200]!r}. After *** Add File: PATH, each line "
                "starts with +. After *** Update File: PATH, each starts with @@, a space, - or +."
            )
    for file in files:
        while file.action == "Update" and file.chunks and file.chunks[-1].lines[-1:] == [("", "")]:
            file.chunks[-1].lines.pop()  # Blank lines before the next header are not context.
        if file.action == "Update" and not file.move_to and not any(chunk.lines for chunk in file.chunks):
            raise ToolError(f"The patch changes nothing in {file.path}. Add lines that start with - or +.")
    if not files:
        raise ToolError("The patch is empty. Add a section such as *** Update File: PATH.")
    return files


def _add_line(file: FilePatch, line: str) -> bool:
    """Add a line to a file's section, and return whether it is valid there."""
    if file.action == "Delete" or (file.action == "Add" and not line.startswith("+")):
        return False
    if not file.chunks and (move := _MOVE.fullmatch(line)):
        file.move_to = move[1]
        return True
    if not file.chunks or (line.startswith("@@") and file.chunks[-1].lines):
        file.chunks.append(Chunk())
    chunk = file.chunks[-1]
    if line.startswith("@@"):
        # Some models write the line numbers of a unified diff, which are no text to find.
        if anchor := re.sub(r"^@@( -[\d,]+ \+[\d,]+ @@)?", "", line).strip():
            chunk.anchors.append(anchor)
    elif line.strip() == "*** End of File" and line.startswith("*"):
        chunk.at_end = True
    elif line[:1] in ("", " ", "-", "+"):
        chunk.lines.append((line[:1], line[1:]))
    else:
        return False
    return True


def apply_chunks(text: str, chunks: list[Chunk]) -> str:
    """Apply chunks in order. Lines that they do not remove keep their exact characters and line endings.

    Raises:
        ToolError: A chunk's lines are not in the text.
    """
    pairs = [pair for pair in _LINE.findall(text) if any(pair)]
    lines = [line for line, _ in pairs]
    endings = [ending for _, ending in pairs]
    result: list[tuple[str, str]] = []
    position = 0
    for chunk in chunks:
        start = _find_chunk(lines, chunk, position)
        result += pairs[position:start]
        position = start
        for sign, line in chunk.lines:
            if sign == "+":
                result.append((line, _ending_near(endings, position)))
            else:
                result += [] if sign == "-" else [pairs[position]]
                position += 1
    result += pairs[position:]
    patched = "".join(line + (ending or _ending_near(endings, len(endings))) for line, ending in result)
    lacks_final_ending = endings[-1:] == [""]
    return patched.removesuffix("\n").removesuffix("\r") if lacks_final_ending else patched


def _find_chunk(lines: list[str], chunk: Chunk, start: int) -> int:
    wanted = [line for sign, line in chunk.lines if sign != "+"]
    after_anchors = start
    for anchor in chunk.anchors:
        found = _find(lines, [anchor], after_anchors)
        if found is None:
            raise ToolError(f"The line after @@ is not there: {anchor[:200]!r}. Read the file again.")
        start = found  # The chunk may repeat the anchor as its first line.
        after_anchors = found + 1
    if not wanted:
        return after_anchors if chunk.anchors and not chunk.at_end else len(lines)
    if chunk.at_end:
        start = max(start, len(lines) - len(wanted))
    found = _find(lines, wanted, start)
    if found is None:
        quoted = "\n".join(wanted[:12])
        raise ToolError(f"These lines are not there, or come before the previous chunk. Read it again.\n{quoted}")
    return found


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    """Return the index of the first match from `start` on. Joining the lines lets `str.find` do the search."""
    for normalise in _COMPARISONS:
        text = "\n" + "\n".join(map(normalise, lines[start:])) + "\n"
        found = text.find("\n" + "\n".join(map(normalise, wanted)) + "\n")
        if found >= 0 and start < len(lines):
            return start + text.count("\n", 0, found)
    return None


def _ending_near(endings: list[str], position: int) -> str:
    """Return the line ending of the line before a position, or else of one near it."""
    nearby = [*reversed(endings[max(position - 2, 0) : position]), *endings[position : position + 1]]
    return next(filter(None, nearby), "\n")
