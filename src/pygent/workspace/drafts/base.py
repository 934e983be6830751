"""The base of a draft's three-way merges: its files as they were when it was made, updated or last applied."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pygent.errors import PygentError
from pygent.workspace.drafts.draft import Draft
from pygent.workspace.drafts.entries import Entry, read_entry

_TABLES = """
    CREATE TABLE IF NOT EXISTS start (name BLOB PRIMARY KEY, stamp TEXT, kind TEXT, mode INTEGER, content BLOB);
    CREATE TABLE IF NOT EXISTS applied (name BLOB, replaced TEXT, kind TEXT, mode INTEGER, content BLOB);
    CREATE INDEX IF NOT EXISTS applied_by_name ON applied (name);
"""
_MISSING = (None, None, None)
_CLOCK_TICK = 2  # Seconds, on the coarsest file systems.


def stamp_of(status: os.stat_result) -> str:
    """Return a value that changes whenever a file does, or none for a file so new that its times might not."""
    if time.time() - status.st_mtime < _CLOCK_TICK:
        return ""
    return f"{status.st_ino} {status.st_ctime_ns} {status.st_mtime_ns} {status.st_size}"


class Base:
    """The stored states. Use `open_base`.

    Args:
        database: The open database, whose version is that of the draft's record.
        project: A path at which the real project can be read.
    """

    def __init__(self, database: sqlite3.Connection, project: Path) -> None:
        self._database = database
        self._project = project

    def stamps(self) -> dict[str, str]:
        """Return each known path, with the stamp that its copy has if it is unchanged."""
        rows = self._database.execute("SELECT name, stamp FROM start UNION ALL SELECT name, '' FROM applied")
        return {os.fsdecode(name): stamp for name, stamp in rows}

    def was_applied(self) -> bool:
        """Return whether anything has been applied from the draft."""
        return self._database.execute("SELECT 1 FROM applied").fetchone() is not None

    def get(self, name: str) -> Entry | None:
        """Return a path's base. An apply moves it forward, unless the project's file is back to what that replaced."""
        key = (os.fsencode(name),)
        state = self._database.execute("SELECT kind, mode, content FROM start WHERE name = ?", key).fetchone()
        query = "SELECT replaced, kind, mode, content FROM applied WHERE name = ? ORDER BY rowid"
        for replaced, *applied in self._database.execute(query, key).fetchall():
            if replaced == _digest(read_entry(self._project, name)):
                break
            state = applied
        return Entry(*state) if state and state[0] else None

    def start_from(self, states: Iterable[tuple[str, str, Entry | None]]) -> None:
        """Set the base of some paths. Each comes with its stamp."""
        for name, stamp, entry in states:
            row = (os.fsencode(name), stamp, *(entry or _MISSING))
            self._database.execute("REPLACE INTO start VALUES (?, ?, ?, ?, ?)", row)
            self._database.execute("DELETE FROM applied WHERE name = ?", row[:1])

    def note_applied(self, name: str, entry: Entry | None, replaced: Entry | None) -> None:
        """Record that the draft's state of a path was merged into the project's."""
        key = os.fsencode(name)
        undone = "SELECT min(rowid) FROM applied WHERE name = ?1 AND replaced = ?2"
        self._database.execute(f"DELETE FROM applied WHERE name = ?1 AND rowid >= ({undone})", (key, _digest(replaced)))
        self._database.execute(
            "INSERT INTO applied VALUES (?, ?, ?, ?, ?)", (key, _digest(replaced), *(entry or _MISSING))
        )


@contextmanager
def open_base(draft: Draft, project: Path) -> Iterator[Base]:
    """Open a draft's base. Changes to it are stored only if the block succeeds."""
    try:
        with closing(sqlite3.connect(draft.folder / "base.sqlite")) as database, database:
            database.executescript(_TABLES)
            yield Base(database, project)
    except sqlite3.Error as error:
        raise PygentError(f"{draft.folder}/base.sqlite: {error}. The draft's files are in {draft.files}.") from None


def _digest(entry: Entry | None) -> str:
    return f"{entry.kind} {entry.mode} {hashlib.sha256(entry.content).hexdigest()}" if entry else ""
