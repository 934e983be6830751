"""Finds lines that match a regular expression."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pygent.errors import ToolError
from pygent.workspace.paths import Workspace


def matching_lines(workspace: Workspace, names: list[str], pattern: str) -> Iterator[tuple[str, int, str]]:
    """The name, line number and text of each match. Binary files and links are passed over."""
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        raise ToolError(f"The pattern is not a valid regular expression: {error}. Escape special characters.") from None
    for name in names:
        path = workspace.root / name
        with suppress(OSError):
            if path.is_symlink() or b"\0" in (data := path.read_bytes()):
                continue
            for number, line in enumerate(data.decode(errors="replace").split("\n"), 1):
                if wanted.search(line):
                    yield name, number, line.rstrip()
