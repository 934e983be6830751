"""Finds lines that match a regular expression."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import regex  # Unlike `re`, it takes a timeout and lets other threads run.

from pygent.config import text
from pygent.errors import ToolError
from pygent.workspace import ripgrep
from pygent.workspace.paths import Workspace

MAX_SECONDS = 30.0
MAX_LINE_SECONDS = 2.0
MAX_PATTERN = 10_000
MAX_REPEATS = 100_000
MAX_SHOWN = 300
MAX_LINE = 32 << 20

# Syntax that can match a line on its own, yet fail to match the same line inside a block.
_SEES_NEIGHBOURS = re.compile(r"\\[AZzGK]|\(\?(?!:|i\)|P<)|\(\*|[*+?}]\+")


class TooSlowError(ToolError):
    """A search ran out of time."""


class Line(NamedTuple):
    """A line to show: a match, or one of the lines around it."""

    name: str
    number: int
    text: str
    is_match: bool = True


@dataclass(frozen=True)
class Query:
    """What to search for.

    Attributes:
        pattern: A regular expression.
        context: How many lines to show before and after each match.
        first_only: Whether to stop at the first match in each file.
    """

    pattern: str
    context: int = 0
    first_only: bool = False


def matching_lines(
    workspace: Workspace, names: list[str], query: Query, stop: threading.Event, *, cleared: bool = False
) -> Iterator[Line]:
    """Yield each match, with its context. Binary files and symlinks are skipped.

    Args:
        workspace: The project.
        names: The files to look in.
        query: What to search for.
        stop: Another thread sets it to cancel the search.
        cleared: Whether to look even in files that are not `searchable`.

    Raises:
        TooSlowError: The pattern takes too long on one line, or the search as a whole does.
    """
    wanted = _compile(query.pattern)
    deadline = time.monotonic() + MAX_SECONDS

    def time_left() -> float:
        if stop.is_set() or (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    try:
        for name in ripgrep.candidates(workspace.root, names, query.pattern, time_left):
            if cleared or workspace.searchable(name):
                path = os.path.join(workspace.root, name)
                lines: Iterator[Line] = (Line(name, *match) for match in _in_file(path, wanted, time_left))
                if query.first_only:
                    lines = islice(lines, 1)
                elif query.context:
                    lines = _with_context(path, lines, query.context)
                yield from (line._replace(text=_excerpt(line.text, wanted, workspace)) for line in lines)
    except TimeoutError:
        raise TooSlowError(
            "The search took too long, and stopped. "
            "Narrow the path, or simplify the pattern: nested repeats such as (a+)+ are slow."
        ) from None


def _in_file(path: str, wanted: regex.Pattern[str], time_left: Callable[[], float]) -> Iterator[tuple[int, str]]:
    number = 1
    for block in _blocks(path):
        time_left()
        if _may_match(wanted, block):
            for index, line in enumerate(block.split("\n"), number):
                if wanted.search(line, timeout=min(time_left(), MAX_LINE_SECONDS), concurrent=True):
                    yield index, line
        number += block.count("\n") + 1


def _with_context(path: str, matches: Iterator[Line], context: int) -> Iterator[Line]:
    """Add the lines around each match. A file with no match is not read again."""
    lines = enumerate((line for block in _blocks(path) for line in block.split("\n")), 1)
    previous: Line | None = None
    upcoming = next(matches, None)
    for number, line in lines if upcoming else ():
        follows_match = previous is not None and number <= previous.number + context
        if upcoming and number == upcoming.number:
            yield upcoming
            previous = upcoming
            upcoming = next(matches, None)
        elif previous and follows_match:
            yield Line(previous.name, number, line, is_match=False)
        elif upcoming is None:
            return
        elif number >= upcoming.number - context:
            yield Line(upcoming.name, number, line, is_match=False)


def _compile(pattern: str) -> regex.Pattern[str]:
    if "\n" in pattern:
        raise ToolError("The pattern holds a line break, but each line is matched by itself. Search for one line.")
    # `regex` unrolls counted repeats, so nested ones can exhaust memory before any timeout applies.
    repeats = 1
    for count in re.findall(r"\)\{(\d{1,9})", pattern):
        repeats *= max(int(count), 1)
    repeats *= max(map(int, re.findall(r"[^)]\{(\d{1,9})", pattern)), default=1) or 1
    if len(pattern) > MAX_PATTERN or repeats > MAX_REPEATS:
        raise ToolError("The pattern is too large. Use a shorter one, with smaller counts.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, ValueError) as error:
        raise ToolError(f"The pattern is not a valid regular expression: {error}. Escape special characters.") from None


def _may_match(wanted: regex.Pattern[str], block: str) -> bool:
    """Whether a block of lines may match. This one fast check avoids matching most files line by line."""
    if not _SEES_NEIGHBOURS.search(wanted.pattern):
        with suppress(TimeoutError):
            return bool(wanted.search(block, timeout=0.1, concurrent=True))
    return True


def _blocks(path: str) -> Iterator[str]:
    """A file in blocks of whole lines, each without its final line feed. A binary file gives none."""
    rest = ""
    with suppress(OSError, text.BinaryError):
        for piece in text.stream(path):
            lines, ending, after = piece.rpartition("\n")
            if ending:
                yield rest + lines
                rest = after
            elif len(rest) < MAX_LINE:
                rest += piece
    if rest:
        yield rest


def _excerpt(line: str, wanted: regex.Pattern[str], workspace: Workspace) -> str:
    """Return the line or, if it is long, the part around its first match."""
    if len(line) <= MAX_SHOWN:
        return line
    line = workspace.redact(line)
    found = wanted.search(line, timeout=MAX_LINE_SECONDS, concurrent=True)
    at = found.start() if found else 0
    start = max(min(at - MAX_SHOWN // 3, len(line) - MAX_SHOWN), 0)
    return ("[...]" if start else "") + line[start : start + MAX_SHOWN] + ("[...]" if line[start + MAX_SHOWN :] else "")
