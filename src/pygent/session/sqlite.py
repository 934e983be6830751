"""Sessions in one SQLite database in the state folder. Its rows hold the same JSON as the lines of a session file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pygent.config.private import open_private
from pygent.errors import PygentError, UsageError
from pygent.session.format import encode, title_in
from pygent.session.models import FORMAT_VERSION, Entry, Header, Log, Session, Summary

_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, updated REAL NOT NULL, title TEXT NOT NULL DEFAULT '');
    CREATE TABLE IF NOT EXISTS lines (number INTEGER PRIMARY KEY, session TEXT NOT NULL, json TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS lines_by_session ON lines (session, number);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_LINES = "SELECT CAST(json AS BLOB) FROM lines WHERE session = ? ORDER BY number"


class SqliteSessions:
    """The SQLite sessions of one project. The methods are those of `storage.Backend`."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def ids(self) -> list[str]:
        """The ids, in no order."""
        with self.connect() as database:
            return [row[0] for row in database.execute("SELECT id FROM sessions")]

    def summaries(self) -> Iterator[Summary]:
        """A summary of each session, in no order."""
        with self.connect() as database:
            for session_id, updated, title in database.execute("SELECT id, updated, title FROM sessions").fetchall():
                lines = (row[0] for row in database.execute(_LINES, [session_id]))
                yield Summary(session_id, updated, title or title_in(lines))

    def lines(self, session_id: str) -> Iterator[bytes]:
        """The header and the entries, as stored."""
        with self.connect() as database:
            yield from (row[0] for row in database.execute(_LINES, [session_id]))

    def title(self, session_id: str) -> str:
        """The name that the user gave a session, if any."""
        with self.connect() as database:
            return "".join(row[0] for row in database.execute("SELECT title FROM sessions WHERE id = ?", [session_id]))

    def log(self, header: Header) -> Log:
        """Open a session for appending, and create it if it is missing."""
        return _SqliteLog(self, header)

    def add(self, session: Session) -> None:
        """Store a complete session that is not stored here yet."""
        with self.connect() as database:
            _insert(database, session.header, session.entries)

    def rename(self, session_id: str, title: str) -> None:
        """Name a session."""
        with self.connect() as database, database:
            storable = title.encode(errors="replace").decode()
            database.execute("UPDATE sessions SET title = ? WHERE id = ?", [storable, session_id])

    def delete(self, session_id: str) -> None:
        """Remove a session."""
        with self.connect() as database, database:
            database.execute("DELETE FROM lines WHERE session = ?", [session_id])
            database.execute("DELETE FROM sessions WHERE id = ?", [session_id])

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """Connect to the database, and create it if it is missing."""
        if not self._path.exists():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            open_private(self._path).close()
        with self.explained(), closing(sqlite3.connect(self._path, timeout=30, check_same_thread=False)) as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UsageError(f"{self._path} was written by a newer pygent (format {version}). Upgrade to open it.")
            if not version:
                database.executescript(_SCHEMA)
            database.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
            yield database

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Convert SQLite's errors to a `PygentError`."""
        try:
            yield
        except sqlite3.Error as error:
            raise PygentError(f"{self._path}: {error}. If it is damaged, move it away to start a new one.") from None


class _SqliteLog:
    def __init__(self, sessions: SqliteSessions, header: Header) -> None:
        self._sessions = sessions
        self._header = header
        self._cleanup = ExitStack()
        self._database = self._cleanup.enter_context(sessions.connect())

    def append(self, entry: Entry) -> None:
        with self._sessions.explained():
            _insert(self._database, self._header, [entry])

    def close(self) -> None:
        self._cleanup.close()


def _insert(database: sqlite3.Connection, header: Header, entries: Iterable[Entry]) -> None:
    items: list[Entry | Header] = list(entries)
    with database:
        if not database.execute("UPDATE sessions SET updated = ? WHERE id = ?", [time.time(), header.id]).rowcount:
            database.execute("INSERT INTO sessions (id, updated) VALUES (?, ?)", [header.id, time.time()])
            items.insert(0, header)
        rows = [(header.id, encode(item).decode()) for item in items]
        database.executemany("INSERT INTO lines (session, json) VALUES (?, ?)", rows)
