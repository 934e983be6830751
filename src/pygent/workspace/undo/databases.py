"""Treats a SQLite database and its write-ahead log as one file, since either is useless without the other."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pygent.workspace.undo.system import open_regular

SIDECARS = ("-wal", "-shm")
HEADER = b"SQLite format 3\0"
_COPY_ATTEMPTS = 5


def is_database(path: Path | str) -> bool:
    """Return whether a path is a SQLite database."""
    with suppress(OSError), open(open_regular(path), "rb", 0) as file:
        return file.read(len(HEADER)) == HEADER
    return False


def sidecars(path: Path | str) -> list[Path]:
    """Return a database's `-wal` and `-shm` files. They exist while a program has it open, and after a crash."""
    found = [sidecar for ending in SIDECARS if os.path.lexists(sidecar := Path(f"{path}{ending}"))]
    return found if found and is_database(path) else []


def log_status(path: Path | str) -> os.stat_result | None:
    """Return the status of a database's write-ahead log, if it has one that holds anything."""
    with suppress(OSError):
        status = os.lstat(f"{path}-wal")
        if stat.S_ISREG(status.st_mode) and status.st_size and is_database(path):
            return status
    return None


def copy_with_log(path: str, destination: Path, copy: Callable[[str, str], None]) -> None:
    """Copy a database, and apply its log to the copy. SQLite never opens the original, so no lock is in the way."""
    import sqlite3

    def versions() -> list[tuple[int, int]]:
        return [(status.st_size, status.st_ctime_ns) for status in (os.lstat(path), log_status(path)) if status]

    try:
        for _ in range(_COPY_ATTEMPTS):
            before = versions()
            for ending in ("", "-wal"):
                Path(f"{destination}{ending}").unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    copy(path + ending, f"{destination}{ending}")
            if versions() == before:
                break
        with suppress(sqlite3.Error), closing(sqlite3.connect(destination)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        for ending in SIDECARS:
            Path(f"{destination}{ending}").unlink(missing_ok=True)


def load(source: Path, path: Path) -> bool:
    """Replace a database's content in one transaction, so that programs which have it open see the change.

    Returns false if SQLite cannot do that, as with a damaged file. Raises an `OSError` if the database stays locked.
    """
    import sqlite3

    def give_up_if_busy(status: int, _remaining: int, _total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise OSError(errno.EBUSY, "Another program is writing to this database")

    if os.path.lexists(f"{path}-journal"):  # SQLite would replay it, and a journal can name other files to delete.
        give_up_if_busy(sqlite3.SQLITE_BUSY, 0, 0)
    try:
        with (
            closing(sqlite3.connect(f"{source.as_uri()}?immutable=1", uri=True)) as old,
            closing(sqlite3.connect(path)) as live,
        ):
            old.backup(live, progress=give_up_if_busy)
    except sqlite3.Error:
        return False
    return True


def same_content(one: bytes, other: bytes) -> bool:
    """Return whether two databases differ at most in the header's counters, which `load` changes."""
    return one.startswith(HEADER) and (one[60:72], one[100:]) == (other[60:72], other[100:])
