"""A stamp is a path's metadata, which changes whenever the path does."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter

from pygent.workspace.undo import databases

Stamp = tuple[int, ...]
MODE, SIZE, INODE, MTIME, CTIME = range(5)
_LENGTH = 5

# Compare ctime too: "cp -p" preserves both size and mtime.
stamp_of = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")


def is_settled(stamp: Stamp) -> bool:
    """Whether a stamp is old enough to trust. A second write in the same tick of the clock would not change it."""
    changed = max(stamp[CTIME::_LENGTH])
    return abs(time.time_ns() - changed) > (20_000_000 if changed % 1_000_000_000 else 2_000_000_000)


def distrusted(stamp: Stamp) -> Stamp:
    """Return a stamp that matches no real one, so that the next scan reads the file."""
    return (*stamp[:CTIME], 0, *stamp[_LENGTH:])


def list_folder(folder: str, leaves: Iterable[str] | None = None) -> dict[str, Stamp]:
    """Return the stamps of everything in a folder, or of those of its `leaves` that exist."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)  # So that each stat resolves one name, not a path.
    try:
        found = {}
        for leaf in os.listdir(descriptor) if leaves is None else leaves:
            try:  # noqa: SIM105 - `suppress` would double the time of a scan.
                found[leaf] = stamp_of(os.lstat(leaf, dir_fd=descriptor))
            except FileNotFoundError:
                pass
        return found
    finally:
        os.close(descriptor)


def fold_database_logs(folder: str, found: dict[str, Stamp]) -> None:
    """Take SQLite's `-wal` and `-shm` files out of a listing, and add each log to its database's stamp."""
    for leaf in [leaf for leaf in found if leaf.endswith(databases.SIDECARS)]:
        database = leaf.rpartition("-")[0]
        if database in found and databases.is_database(os.path.join(folder, database)):
            stamp = found.pop(leaf)
            if leaf.endswith("-wal"):
                found[database] += stamp


def has_log(stamp: Stamp) -> bool:
    """Whether `fold_database_logs` has added to a stamp."""
    return len(stamp) > _LENGTH


def stamp_tree(path: str, *, files: bool) -> list[Stamp]:
    """Return the stamps of a path and all folders in it, and optionally of the files too."""
    found = []
    with suppress(OSError):
        found.append(stamp_of(os.lstat(path)))
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found += stamp_tree(entry.path, files=files)
                elif files:
                    found.append(stamp_of(entry.stat(follow_symlinks=False)))
    return found
