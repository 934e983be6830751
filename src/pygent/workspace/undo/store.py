"""One project's undo store: its folder, its version, and the locks that let several processes share it."""

import errno
import fcntl
import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from pygent.config.folders import draft_folder
from pygent.config.private import append_line, atomic_write, open_private, write_all
from pygent.config.settings import Settings
from pygent.errors import UsageError
from pygent.workspace.undo.contents import Contents, metadata_key
from pygent.workspace.undo.journal import Journal
from pygent.workspace.undo.location import find_store, read_about
from pygent.workspace.undo.snapshots import Snapshots
from pygent.workspace.undo.states import SNAPSHOTS, State
from pygent.workspace.undo.system import folder_identity, is_same_folder, readable

VERSION = 2
MB = 2**20
RESERVE = 2**18  # Bytes that are set aside for the record of a command that fills the disk.


class UndoStore:
    """The undo store of a project, created on first use.

    Attributes:
        added: The folders outside the project that count as part of it.

    Raises:
        UsageError: The store was written in a newer format.
    """

    def __init__(self, settings: Settings) -> None:
        limits = settings.storage
        self.root = settings.root
        self.added = _added_folders(settings)
        self.keep_seconds = limits.undo_keep_days * 86400
        draft = draft_folder(settings.root)  # A draft has the project's path, but a history of its own.
        self.folder = folder = draft / "undo" if draft else find_store(settings.root)
        self.contents = Contents(
            folder / "contents", int(limits.undo_max_file_mb * MB), int(limits.undo_max_total_mb * MB)
        )
        self.journal = Journal(folder / "journal.jsonl", self.append)
        self.snapshots = Snapshots(settings, self.contents, enabled=not draft)
        self._about = read_about(folder)
        if isinstance(version := self._about.get("version"), int) and version > VERSION:
            raise UsageError(f"The undo history in {folder} was written by a newer pygent. Upgrade to use it.")
        for path in (folder, self.contents.folder, folder / "running"):
            path.mkdir(mode=0o700, exist_ok=True)
        self.claim()

    def claim(self) -> None:
        """Record which folder is the project. A command or an undo may have made it anew."""
        identity = folder_identity(self.root) or self._about.get("identity", "")
        about = {"version": VERSION, "root": str(self.root), "identity": identity}
        if about != self._about:
            atomic_write(self.folder / "about.json", json.dumps(about).encode())
            self._about = about

    def name(self, path: Path) -> str:
        """Return the name under which a resolved path is recorded."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def look(self, name: str, like: State | None = None) -> State | None:
        """Return the state of one path or snapshot, and store its content.

        A path behind a symlinked folder counts as missing. `like` is the expected state: an excluded folder or an
        unread file can be recognised only with it.
        """
        if name.startswith(SNAPSHOTS):
            return self.snapshots.save(name)
        path = self.root / name
        if os.path.realpath(path.parent) != str(path.parent):
            return None
        unread = (like.gap or "data") if like and like.is_unread and _has_metadata(path, like) else ""
        state = self.contents.capture(str(path), unread=unread, unlock=True)
        if state and like and like.kind == "excluded" and is_same_folder(like.identity, state.identity):
            return like
        if state and ".git" in name.split("/")[:-1] and state.kind != "folder":
            return replace(state, gap="git")
        return state

    def look_at_all(self, expected: Mapping[str, State | None]) -> dict[str, State | None]:
        """As `look`, for many names. Of two that a file system may take for one, only the one on disk exists."""
        folded = {name: unicodedata.normalize("NFC", name).casefold() for name in expected}
        spellings = Counter(folded.values())
        listings: dict[Path, set[str]] = {}

        def is_listed(path: Path) -> bool:
            if path.parent not in listings:
                with suppress(OSError):
                    listings[path.parent] = set(os.listdir(path.parent))
            is_inside = self.root in path.parent.parents
            return path.name in listings.get(path.parent, [path.name]) and (not is_inside or is_listed(path.parent))

        return {
            name: self.look(name, like) if spellings[folded[name]] == 1 or is_listed(self.root / name) else None
            for name, like in expected.items()
        }

    def append(self, file: BinaryIO, line: bytes) -> None:
        """Append a whole line to a log, or nothing. On a full disk, the reserve makes room for it."""
        size = os.fstat(file.fileno()).st_size
        try:
            append_line(file, line)
        except OSError as error:
            file.truncate(size)
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not (self.folder / "reserve").exists():
                raise
            (self.folder / "reserve").unlink(missing_ok=True)
            self.append(file, line)

    def fill_reserve(self) -> None:
        """Set room aside on the disk, as far as there is any."""
        with suppress(OSError), open_private(self.folder / "reserve") as file:
            write_all(file, os.urandom(max(RESERVE - file.tell(), 0)))  # Zeros take no room on a compressed disk.

    def remove_temporary_files(self, names: Iterable[str]) -> None:
        """Delete the temporary files that a crash left beside these paths while they were being written."""
        for folder in {(self.root / name).parent for name in names if "//" not in name}:
            with suppress(OSError):
                for temporary in folder.glob(f".pygent-{'[0-9a-f]' * 12}.tmp"):
                    temporary.unlink()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Prevent pruning while content is stored that no record refers to yet."""
        with open_private(self.folder / "use.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    @contextmanager
    def scanning(self) -> Iterator[None]:
        """Wait for any undo or redo to end, and hold back the next, so that a scan never sees half of one."""
        with self.in_use(), open_private(self.folder / "restore.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Allow only one undo or redo at a time."""
        with self.in_use(), open_private(self.folder / "restore.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _added_folders(settings: Settings) -> list[str]:
    folders = {(settings.root / os.path.expanduser(name)).resolve() for name in settings.permissions.add_dirs}
    outer = [folder for folder in folders if folders.isdisjoint(folder.parents) and folder != folder.parent]
    return sorted(str(folder) for folder in outer if not folder.is_relative_to(settings.root))


def _has_metadata(path: Path, state: State) -> bool:
    """Whether a file has an unread state's size and mtime. Restoring it gives it a new inode."""
    with suppress(OSError), readable(path.parent):
        return metadata_key(str(path), path.lstat()).partition(":")[2] == state.content.partition(":")[2]
    return False
