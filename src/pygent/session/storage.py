"""Sessions as JSON lines under `.pygent/sessions/`: a header, then one entry a line, never rewritten."""

import fcntl
import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter

from pygent.errors import UsageError
from pygent.messages import Json, UserMessage
from pygent.session.models import FORMAT_VERSION, Entry, Header, Session, Summary


class SessionStore:
    """The sessions of one project."""

    def __init__(self, root: Path) -> None:
        self._folder = root / ".pygent" / "sessions"

    def create(self) -> Session:
        """A new session. Nothing is written until it has an entry."""
        header = Header()
        return Session(header, log=_JsonLog(self._folder / f"{header.id}.jsonl", header))

    def open(self, session_id: str) -> Session:
        """Take up a stored session.

        Raises:
            UsageError: It is unknown, in use, or of a newer format.
        """
        path = self._folder / f"{session_id}.jsonl"
        if path not in self._folder.glob("*.jsonl"):
            raise UsageError(
                f'No session "{session_id}" in this project. `pygent sessions list` shows those there are.'
            )
        log = _JsonLog(path, Header(session_id))
        lines = log.open().readlines()
        try:
            header = _read_header(lines[0] if lines else b"", session_id)
        except UsageError:
            log.close()
            raise
        return Session(header, filter(None, map(_read_entry, lines[1:])), log)

    def latest(self) -> Session:
        """Take up the session that was last written to."""
        if not (summaries := self.summaries()):
            raise UsageError("This project has no session to continue. Start one without --continue.")
        return self.open(summaries[0].id)

    def summaries(self) -> list[Summary]:
        """All sessions, newest first."""
        found = [Summary(path.stem, path.stat().st_mtime, _title(path)) for path in self._folder.glob("*.jsonl")]
        return sorted(found, key=lambda summary: summary.updated, reverse=True)


class _JsonLog:
    """One session's file, locked for as long as it is open."""

    def __init__(self, path: Path, header: Header) -> None:
        self._path, self._header = path, header
        self._file: BinaryIO | None = None

    def open(self) -> BinaryIO:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        (self._path.parent / ".gitignore").write_text("*\n")
        file = self._path.open("a+b")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise UsageError(f"Session {self._header.id} is open in another pygent. Close that one first.") from None
        file.seek(0)
        self._file = file
        return file

    def append(self, entry: Entry) -> None:
        file = self._file or self.open()
        if size := file.seek(0, 2):
            file.seek(size - 1)
            start = b"" if file.read(1) == b"\n" else b"\n"  # A torn line must not take the next one with it.
        else:
            start = _line({"type": "header", **asdict(self._header)})
        file.write(start + _line(asdict(entry)))
        file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


def _line(value: Json) -> bytes:
    return json.dumps(value).encode() + b"\n"


@cache
def _entry_type() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)


def _read_entry(line: bytes) -> Entry | None:
    with suppress(ValueError):
        return _entry_type().validate_python(json.loads(line))
    return None


def _read_header(line: bytes, session_id: str) -> Header:
    with suppress(ValueError, KeyError, TypeError):
        stored = json.loads(line)
        if stored["version"] > FORMAT_VERSION:
            raise UsageError(f"Session {session_id} was written by a newer pygent. Upgrade to open it.")
        return Header(session_id, stored["created"])
    return Header(session_id)


def _title(path: Path) -> str:
    with path.open("rb") as file:
        for entry in map(_read_entry, file):
            if entry and isinstance(entry.message, UserMessage):
                return " ".join(entry.message.text[:200].split())
    return ""
