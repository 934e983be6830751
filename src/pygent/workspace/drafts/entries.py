"""The state of each path in a project or a draft, in a form that can be compared and merged."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

MAX_MERGED_BYTES = 2 << 20
SESSIONS = ".pygent/sessions"


class Entry(NamedTuple):
    """A file with its bytes, a link with its target, a folder, or a large file with its hash."""

    kind: Literal["file", "link", "folder", "large"]
    mode: int
    content: bytes = b""


def read_entry(root: Path, name: str) -> Entry | None:
    """Return the state of a path. One that lies behind a symlink or a file counts as missing."""
    try:
        if all(stat.S_ISDIR(os.lstat(root / parent).st_mode) for parent in Path(name).parents[:-1]):
            return entry_from(os.path.join(root, name), os.lstat(root / name))
    except (FileNotFoundError, NotADirectoryError):
        pass
    return None


def entry_from(path: str, status: os.stat_result) -> Entry | None:
    """Return the state of a path whose status is known. Sockets and the like have none."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", mode)
    if stat.S_ISLNK(status.st_mode):
        return Entry("link", 0, os.fsencode(os.readlink(path)))
    if not stat.S_ISREG(status.st_mode):
        return None
    with open(path, "rb") as file:
        if status.st_size > MAX_MERGED_BYTES:
            return Entry("large", mode, hashlib.file_digest(file, "sha256").digest())
        return Entry("file", mode, file.read())


def walk(
    root: Path, is_left_out: Callable[[str, bool], bool], folder: str = ""
) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each path's name and status, a folder before its contents, without git's data and pygent's sessions.

    Args:
        root: The folder to walk.
        is_left_out: Gets a name, and whether it is a folder's.
        folder: The subfolder to start in.
    """
    with os.scandir(root / folder) as listing:
        entries = list(listing)
    for entry in entries:
        name = f"{folder}/{entry.name}" if folder else entry.name
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name == ".git" or name == SESSIONS or is_left_out(name, is_folder):
            continue
        try:
            yield name, entry.stat(follow_symlinks=False)
            if is_folder and os.access(entry.path, os.R_OK | os.X_OK):
                yield from walk(root, is_left_out, name)
        except FileNotFoundError:
            continue
