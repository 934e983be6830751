"""Stores sessions as JSON Lines under `.pygent/sessions/`: a header, then one entry per line, append-only.

Each file has a backup in the state folder. If one of the agent's commands deletes the file, it is restored from there.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pygent.config.private import append_line, atomic_write, open_private, try_lock
from pygent.session.format import ID, encode, read_lines, title_in
from pygent.session.models import Entry, Header, Log, Session, Summary, new_id

MAX_BACKUP_BYTES = 1_000_000_000


class JsonSessions:
    """The JSON sessions of one project.

    Attributes:
        notice: Why the sessions are not kept in the project, if they are not.
    """

    def __init__(self, root: Path, state: Path) -> None:
        self._folder = root / ".pygent" / "sessions"
        self._backups = state / "spares"
        self._guards = state / "guards"
        self._synced_stamp: tuple[int, int] | None = None
        self.notice = ""
        if fault := _why_unusable(self._folder):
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
                title = self.title(session_id) or title_in(read_lines(file))
                yield Summary(session_id, os.fstat(file.fileno()).st_mtime, title)

    def lines(self, session_id: str) -> Iterator[bytes]:
        """The header and the entries, as stored."""
        with open(self._folder / f"{session_id}.jsonl", "rb") as file:
            yield from read_lines(file)

    def title(self, session_id: str) -> str:
        """The name that the user gave a session, if any."""
        with suppress(OSError):
            descriptor = os.open(f"{self._folder}/{session_id}.title", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            with open(descriptor, encoding="utf-8", errors="replace") as file:
                return file.readline(1000).strip()
        return ""

    def log(self, header: Header) -> Log:
        """Open a session for appending, and create it if it is missing."""
        return _JsonLog(self, header)

    def add(self, session: Session) -> None:
        """Store a complete session that is not stored here yet."""
        lines = [encode(session.header), *map(encode, session.entries), b""]
        self._put(f"{session.id}.jsonl", b"\n".join(lines))

    def rename(self, session_id: str, title: str) -> None:
        """Set a session's title. The title has its own file, so that listing never reads a whole session."""
        self._put(f"{session_id}.title", title.encode(errors="replace") + b"\n")

    def delete(self, session_id: str) -> None:
        """Delete a session and its backup."""
        for folder in (self._backups, self._folder):
            for ending in ("jsonl", "title"):
                (folder / f"{session_id}.{ending}").unlink(missing_ok=True)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Restore the sessions that are deleted while this is active. After a crash, the next pygent restores them."""
        if self._stamp() != self._synced_stamp:
            self._sync_backups()
        self._guards.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker = self._guards / new_id()
        held = try_lock(marker)
        try:
            yield
        finally:
            if self._stamp() != self._synced_stamp:
                self._restore_deleted()
            marker.unlink(missing_ok=True)
            if held:
                held.close()

    def open_files(self, header: Header) -> tuple[BinaryIO, BinaryIO]:
        """Open a session's file and its backup for appending, with the same content in both."""
        path, backup = (folder / f"{header.id}.jsonl" for folder in (self._folder, self._backups))
        self._make_folders()
        if not path.exists():
            atomic_write(path, backup if backup.exists() else encode(header) + b"\n")
        if not backup.exists() or backup.stat().st_size != path.stat().st_size:
            atomic_write(backup, path)
        return open_private(path), open_private(backup)

    def _put(self, name: str, content: bytes) -> None:
        self._make_folders()
        for folder in (self._folder, self._backups):
            atomic_write(folder / name, content)

    def _make_folders(self) -> None:
        if self._folder.parent.name == ".pygent" and (fault := _why_unusable(self._folder)):
            raise OSError(0, f"{fault}, so the session cannot be saved. Start pygent again to keep it elsewhere")
        for folder in (self._folder, self._backups):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.path.lexists(self._folder / ".gitignore"):
            atomic_write(self._folder / ".gitignore", b"*\n")

    def _stamp(self) -> tuple[int, int]:
        try:
            status = self._folder.stat()
        except OSError:
            return 0, 0
        return status.st_ino, status.st_ctime_ns

    def _sync_backups(self) -> None:
        """Back up each session, and delete the backups of sessions that the user deleted."""
        at_risk = self._recover()
        # The stamp is not trusted yet if it is this recent: a change in the same clock tick would not alter it.
        stamp = self._stamp()
        self._synced_stamp = stamp if time.time_ns() - stamp[1] > 20_000_000 else None
        present = _session_files(self._folder)
        backed_up = _session_files(self._backups)
        self._backups.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in present - backed_up:
            with suppress(OSError):
                if (self._folder / name).stat().st_size <= MAX_BACKUP_BYTES:
                    atomic_write(self._backups / name, self._folder / name)
        for name in () if at_risk else backed_up - present:
            (self._backups / name).unlink(missing_ok=True)

    def _recover(self) -> bool:
        """Restore sessions for the guards of crashed processes. Returns whether another process's guard is active."""
        alive = False
        for marker in self._guards.glob("*"):
            if held := try_lock(marker):
                with held:
                    self._restore_deleted()
                    marker.unlink(missing_ok=True)
            else:
                alive = True
        return alive

    def _restore_deleted(self) -> None:
        if missing := _session_files(self._backups) - _session_files(self._folder):
            self._make_folders()
        for name in missing:
            with suppress(FileNotFoundError):
                atomic_write(self._folder / name, self._backups / name)


class _JsonLog:
    """Appends to one session's file and to its backup."""

    def __init__(self, sessions: JsonSessions, header: Header) -> None:
        self._sessions = sessions
        self._header = header
        self._files: tuple[BinaryIO, ...] = ()

    def append(self, entry: Entry) -> None:
        if not self._files or not all(os.fstat(file.fileno()).st_nlink for file in self._files):
            self.close()  # An entry written to a deleted or replaced file would be lost.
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


def _why_unusable(folder: Path) -> str:
    """Why sessions cannot be stored in this folder, or an empty string if they can."""
    for path in (folder.parent, folder):
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            return f"{path} is a symlink or a file"
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return "" if os.access(nearest, os.W_OK) else f"{nearest} is read-only"
