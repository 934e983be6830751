"""Finds lines that match a regular expression."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress

import regex  # Unlike `re`, it takes a timeout and lets other threads run.

from pygent.errors import ToolError
from pygent.workspace import ripgrep, text
from pygent.workspace.paths import Workspace

MAX_SECONDS = 30.0
MAX_LINE_SECONDS = 2.0
MAX_PATTERN = 10_000
MAX_REPEATS = 100_000
MAX_SHOWN = 300
MAX_LINE = 32 << 20

# What may match one line by itself and yet not match that line amid others.
_SEES_NEIGHBOURS = re.compile(r"\\[AZzGK]|\(\?(?!:|i\)|P<)|\(\*|[*+?}]\+")


class TooSlowError(ToolError):
    """A search ran out of time."""


def matching_lines(workspace: Workspace, names: list[str], pattern: str) -> Iterator[tuple[str, int, str]]:
    """The name, line number and text of each match. Binary files and links are passed over.

    Raises:
        TooSlowError: The pattern takes too long on one line, or the search as a whole does.
    """
    wanted, deadline = _compile(pattern), time.monotonic() + MAX_SECONDS
    in_bulk = not _SEES_NEIGHBOURS.search(pattern)
    for name in ripgrep.candidates(workspace.root, names, pattern, MAX_SECONDS):
        number = 1
        try:
            for block in _blocks(os.path.join(workspace.root, name)):
                _check(deadline)
                if not in_bulk or _may_match(wanted, block):
                    for index, line in enumerate(block.split("\n"), number):
                        _check(deadline)
                        if found := wanted.search(line, timeout=MAX_LINE_SECONDS, concurrent=True):
                            yield name, index, _excerpt(line, found.start())
                number += block.count("\n") + 1
        except TimeoutError:
            raise TooSlowError(
                f"The search took too long, and stopped in {name}. "
                "Narrow the path, or simplify the pattern: nested repeats such as (a+)+ are slow."
            ) from None
        except (OSError, text.BinaryError):
            continue


def _compile(pattern: str) -> regex.Pattern[str]:
    if "\n" in pattern:
        raise ToolError("The pattern holds a line break, but each line is matched by itself. Search for one line.")
    # `regex` unrolls counted repeats, so that nested ones can fill the memory before any timeout counts.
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


def _check(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError


def _may_match(wanted: regex.Pattern[str], block: str) -> bool:
    """One quick look at many lines, which spares most files the look at each."""
    with suppress(TimeoutError):
        return bool(wanted.search(block, timeout=0.1, concurrent=True))
    return True


def _blocks(path: str) -> Iterator[str]:
    """A file in runs of whole lines, each run without its last line feed."""
    rest = ""
    for piece in text.stream(path):
        lines, ending, after = piece.rpartition("\n")
        if ending:
            yield rest + lines
            rest = after
        elif len(rest) < MAX_LINE:
            rest += piece
    if rest:
        yield rest


def _excerpt(line: str, at: int) -> str:
    """A line, or of a long one the part around a place."""
    start = max(min(at - MAX_SHOWN // 3, len(line) - MAX_SHOWN), 0)
    return ("[...]" if start else "") + line[start : start + MAX_SHOWN] + ("[...]" if line[start + MAX_SHOWN :] else "")
