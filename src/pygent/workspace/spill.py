"""Truncates long output, and saves all of it in a file that the model can page through."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import project_state
from pygent.config.private import open_private, write_all

MAX_FILE_CHARACTERS = 4_000_000
MAX_FOLDER_BYTES = 50_000_000
MAX_FILES = 100


def shorten(text: str, limit: int, root: Path) -> str:
    """The head and tail of a text longer than `limit` characters, with a note that says where the rest is."""
    try:
        where = f"read_file and search reach them in {_spill(text, root)}"
    except OSError as error:
        where = f"They could not be kept: {error.strerror}"
    head, tail = _ends(text, limit - len(where) - 100)
    line = head.count("\n") + 1
    note = f"[{len(text) - len(head) - len(tail):,} characters left out, from line {line}. {where} ]"
    return "\n".join([head.removesuffix("\n"), note, tail])


def _ends(text: str, room: int) -> tuple[str, str]:
    """The head and tail of a text, cut between lines where that loses little."""
    half = max(room // 2, 1)
    head = text[:half]
    tail = text[-half:]
    return head[: head.rfind("\n", half // 2) + 1 or None], tail[tail.find("\n", 0, half // 2) + 1 :]


def _spill(text: str, root: Path) -> Path:
    folder = project_state(root) / "output"
    folder.mkdir(mode=0o700, exist_ok=True)
    _prune(folder)
    if len(text) > MAX_FILE_CHARACTERS:
        head, tail = _ends(text, MAX_FILE_CHARACTERS)
        text = f"{head}\n[{len(text) - len(head) - len(tail):,} characters were not kept.]\n{tail}"
    data = text.encode(errors="backslashreplace").replace(b"\0", b"\\0")  # A NUL would make it binary.
    # The name is a hash of the content, so that equal output gives an equal result, and a stuck loop is detected.
    path = folder / f"{hashlib.sha256(data).hexdigest()[:12]}.txt"
    with open_private(path, "wb") as file:
        write_all(file, data)
    return path


def _prune(folder: Path) -> None:
    """Delete the oldest files beyond the limits. Another pygent may be doing the same."""
    with suppress(FileNotFoundError):
        total = 0
        for count, entry in enumerate(sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime), 1):
            total += entry.stat().st_size
            if count >= MAX_FILES or total > MAX_FOLDER_BYTES:
                os.unlink(entry)
