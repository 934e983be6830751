"""A temporary draft, in which tests can run on other versions of the user's files."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import drafts_folder
from pygent.workspace.drafts import mounts
from pygent.workspace.drafts.copying import create, probe
from pygent.workspace.drafts.draft import Draft
from pygent.workspace.drafts.entries import read_entry
from pygent.workspace.writing import remove_folder

_PREFIX = ".scratch-"


class ScratchDraft:
    """A copy of the project that is removed by `close`. All methods block.

    Attributes:
        notices: What the user should know about the copy.
    """

    def __init__(self, project: Path) -> None:
        # Seatbelt lets commands write in the temp folder. On Linux, that may be too small, or unfit for overlays.
        parent = drafts_folder(project) if sys.platform == "linux" else Path(tempfile.gettempdir()).resolve()
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_abandoned(project, parent)
        self._draft = Draft(project, Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)))
        self._lock = self._draft.lock()
        self._clock = time.time()
        self.notices: list[str] = []

    @property
    def root(self) -> Path:
        """Where a program that was started with `wrapper` finds the copy."""
        return self._draft.project if self._draft.record.is_mounted else self._draft.files

    def fill(self) -> None:
        """Copy the project."""
        support = probe(self._draft)
        self.notices = ([support.warning] if support.obstacle else []) + create(self._draft, support)

    def wrapper(self) -> list[str]:
        """Return the prefix that runs a program in the copy."""
        return mounts.wrapper(self._draft.mounts()) if self._draft.record.is_mounted else []

    def write(self, contents: Mapping[str, bytes | None]) -> None:
        """Set some files' contents, or delete those that have none. Nothing is written through a symlink."""
        # Python and make tell a changed file by its time, to the second.
        self._clock = max(self._clock, time.time()) + 1
        for name, content in contents.items():
            path = self._draft.files / name
            entry = read_entry(self._draft.files, name)
            if os.path.realpath(path) != str(path) or (entry and entry.kind == "folder"):
                continue
            path.unlink(missing_ok=True)
            if content is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(entry.mode if entry else 0o644)
                os.utime(path, (self._clock, self._clock))

    def close(self) -> None:
        """Remove the copy."""
        with self._lock:
            remove_folder(self._draft.folder)


def _remove_abandoned(project: Path, parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > 60 and not Draft(project, folder).is_in_use:
                remove_folder(folder)
