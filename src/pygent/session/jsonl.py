"""Sessions as JSON lines under `.pygent/sessions/`: a header, then one entry a line, never rewritten.

Each file has a spare in the state folder, from which it comes back if a command of the agent's deletes it.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pygent.config.private import append_line, atomic_write, open_private, try_lock
from pygent.session.format import ID, encode, title_in
from pygent.session.models import Entry, Header, Log, Session, Summary, new_id


class JsonSessions:
    """The JSON sessions of one project.

    Attributes:
        notice: Why the sessions are not kept in the project, if they are not.
    """

    def __init__(self, root: Path, state: Path) -> None:
        self._folder, self._spares, self._guards = root / ".pygent" / "sessions", state / "spares", state / "guards"
        self._in_step: tuple[int, int] | None = None
        self.notice = ""
        if fault := _unfit(self._folder):
            self._folder = state / "sessions"
            self.notice = f"{fault}, so sessions are kept in {self._folder}."

    def ids(self) -> list[str]:
        """The ids, in no order."""
        self._recover()
        return [name[:-6] for name in _session_files(self._folder) if name.endswith(".jsonl")]

    def summaries(self) -> Iterator[Summary]:
        """A summary of each session, in no order."""
        for session_id in self.ids():
            with suppress(OSError), open(f"{self._folder}/{session_id}.jsonl", "rb") as file:
                yield Summary(session_id, os.fstat(file.fileno()).st_mtime, self.title(session_id) or title_in(file))

    def lines(self, session_id: str) -> Iterator[bytes]:
        """The header and the entries, as stored."""
        with open(self._folder / f"{session_id}.jsonl", "rb") as file:
            yield from file

    def title(self, session_id: str) -> str:
        """The name that the user gave a session, if any."""
        with suppress(OSError):
            descriptor = os.open(f"{self._folder}/{session_id}.title", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            with open(descriptor, encoding="utf-8", errors="replace") as file:
                return file.readline(1000).strip()
        return ""

    def log(self, header: Header) -> Log:
        """Open a session for adding to, making it if need be."""
        return _JsonLog(self, header)

    def add(self, session: Session) -> None:
        """Store a whole session that is new here."""
        lines = [encode(session.header), *map(encode, session.entries), b""]
        self._put(f"{session.id}.jsonl", b"\n".join(lines))

    def rename(self, session_id: str, title: str) -> None:
        """Name a session. The name has a file of its own, so that listing never reads a session to its end."""
        self._put(f"{session_id}.title", title.encode(errors="replace") + b"\n")

    def delete(self, session_id: str) -> None:
        """Remove a session and its spare."""
        for folder in (self._spares, self._folder):
            for ending in ("jsonl", "title"):
                (folder / f"{session_id}.{ending}").unlink(missing_ok=True)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Bring back the sessions that are deleted meanwhile. After a crash, the next pygent does so."""
        if self._stamp() != self._in_step:
            self._match_spares()
        self._guards.mkdir(exist_ok=True)
        marker = self._guards / new_id()
        held = try_lock(marker)
        try:
            yield
        finally:
            if self._stamp() != self._in_step:
                self._bring_back()
            marker.unlink(missing_ok=True)
            if held:
                held.close()

    def open_files(self, header: Header) -> tuple[BinaryIO, BinaryIO]:
        """A session's file and its spare, alike and ready for appending."""
        path, spare = (folder / f"{header.id}.jsonl" for folder in (self._folder, self._spares))
        self._make_folders()
        if not path.exists():
            atomic_write(path, spare if spare.exists() else encode(header) + b"\n")
        if not spare.exists() or spare.stat().st_size != path.stat().st_size:
            atomic_write(spare, path)
        return open_private(path), open_private(spare)

    def _put(self, name: str, content: bytes) -> None:
        self._make_folders()
        for folder in (self._folder, self._spares):
            atomic_write(folder / name, content)

    def _make_folders(self) -> None:
        if self._folder.parent.name == ".pygent" and (fault := _unfit(self._folder)):
            raise OSError(0, f"{fault}, so the session cannot be saved. Start pygent again to keep it elsewhere")
        for folder in (self._folder, self._spares):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.path.lexists(self._folder / ".gitignore"):
            atomic_write(self._folder / ".gitignore", b"*\n")

    def _stamp(self) -> tuple[int, int]:
        try:
            status = self._folder.stat()
        except OSError:
            return 0, 0
        return status.st_ino, status.st_ctime_ns

    def _match_spares(self) -> None:
        """Give each session a spare, and let go of the spares of those that the user deleted."""
        at_risk = self._recover()
        stamp = self._stamp()  # A change in the same tick of the file system's clock would not show in it.
        self._in_step = stamp if time.time_ns() - stamp[1] > 20_000_000 else None
        present, spared = _session_files(self._folder), _session_files(self._spares)
        self._spares.mkdir(mode=0o700, exist_ok=True)
        for name in present - spared:
            with suppress(OSError):
                atomic_write(self._spares / name, self._folder / name)
        for name in () if at_risk else spared - present:
            (self._spares / name).unlink(missing_ok=True)

    def _recover(self) -> bool:
        """Finish the work of guards that died. Returns whether a live one is left."""
        alive = False
        for marker in self._guards.glob("*"):
            if held := try_lock(marker):
                with held:
                    self._bring_back()
                    marker.unlink(missing_ok=True)
            else:
                alive = True
        return alive

    def _bring_back(self) -> None:
        if missing := _session_files(self._spares) - _session_files(self._folder):
            self._make_folders()
        for name in missing:
            with suppress(FileNotFoundError):
                atomic_write(self._folder / name, self._spares / name)


class _JsonLog:
    """Appends to one session's file and to its spare."""

    def __init__(self, sessions: JsonSessions, header: Header) -> None:
        self._sessions, self._header = sessions, header
        self._files: tuple[BinaryIO, ...] = ()

    def append(self, entry: Entry) -> None:
        if not self._files or not all(os.fstat(file.fileno()).st_nlink for file in self._files):
            self.close()  # A file that was deleted or replaced would take the entry with it.
            self._files = self._sessions.open_files(self._header)
        line = encode(entry)
        for file in self._files:
            append_line(file, line)

    def close(self) -> None:
        for file in self._files:
            file.close()
        self._files = ()


def _session_files(folder: Path) -> set[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        files = [entry.name.rpartition(".") for entry in entries if entry.is_file(follow_symlinks=False)]
        return {f"{stem}.{ending}" for stem, _, ending in files if ending in ("jsonl", "title") and ID.fullmatch(stem)}
    return set()


def _unfit(folder: Path) -> str:
    """Why sessions cannot go to this folder of the project, or nothing if they can."""
    for path in (folder.parent, folder):
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            return f"{path} is a link or a file"
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return "" if os.access(nearest, os.W_OK) else f"{nearest} is read-only"
