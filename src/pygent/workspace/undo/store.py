"""One project's undo store: its folder, its version, and the locks that let several processes share it."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from pygent.config.folders import project_state
from pygent.config.private import atomic_write, open_private
from pygent.config.settings import Settings
from pygent.errors import UsageError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.journal import Journal
from pygent.workspace.undo.states import State

VERSION = 1
MB = 2**20


class UndoStore:
    """The undo store of a project, created on first use.

    Raises:
        UsageError: The store was written in a newer format.
    """

    def __init__(self, settings: Settings) -> None:
        limits = settings.storage
        self.root = settings.root
        self.keep_seconds = limits.undo_keep_days * 86400
        self.folder = folder = project_state(settings.root) / "undo"
        self.contents = Contents(
            folder / "contents", int(limits.undo_max_file_mb * MB), int(limits.undo_max_total_mb * MB)
        )
        self.journal = Journal(folder / "journal.jsonl")
        version = 0
        with suppress(OSError, ValueError, TypeError, KeyError):
            version = int(json.loads((folder / "about.json").read_bytes())["version"])
        if version > VERSION:
            raise UsageError(f"The undo history in {folder} was written by a newer pygent. Upgrade to use it.")
        for path in (folder, self.contents.folder, folder / "running"):
            path.mkdir(mode=0o700, exist_ok=True)
        if not version:
            atomic_write(folder / "about.json", json.dumps({"version": VERSION, "root": str(self.root)}).encode())

    def look(self, name: str) -> State | None:
        """Return the state of one path and store its content. A path behind a symlinked folder counts as missing."""
        path = self.root / name
        if os.path.realpath(path.parent) != str(path.parent):
            return None
        state = self.contents.capture(str(path))
        if state and ".git" in name.split("/") and state.kind != "folder":
            return State("git", state.content, state.mode)
        return state

    def remove_temporary_files(self, names: Iterable[str]) -> None:
        """Delete the temporary files that a crash left beside these paths while they were being written."""
        for folder in {(self.root / name).parent for name in names}:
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
    def restoring(self) -> Iterator[None]:
        """Allow only one undo or redo at a time."""
        with self.in_use(), open_private(self.folder / "restore.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
