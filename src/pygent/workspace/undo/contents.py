"""Stores file contents once each, under their SHA-256, and captures the state of a path."""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from pygent.config.private import atomic_write, open_private, write_all
from pygent.workspace.undo.states import State


class Contents:
    """The content store of one project. Sizes are in bytes."""

    def __init__(self, folder: Path, max_file: int, max_total: int) -> None:
        self.folder = folder
        self.max_file = max_file
        self.max_total = max_total
        self._size: int | None = None

    @property
    def size(self) -> int:
        """The stored size: the latest inventory, plus what this process has added since."""
        return sum(self.inventory().values()) if self._size is None else self._size

    def inventory(self) -> dict[str, int]:
        """The size of each stored content, by its digest."""
        sizes = {}
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    sizes[entry.name] = entry.stat().st_size
        self._size = sum(sizes.values())
        return sizes

    def read(self, digest: str) -> bytes | None:
        """The bytes with this digest, or None if they are missing or damaged."""
        with suppress(OSError, ValueError):
            data = (self.folder / digest).read_bytes()
            if hashlib.sha256(data).hexdigest() == digest:
                return data
        return None

    def capture(self, path: str, share: float = 1.0) -> State | None:
        """Capture a path's state. Its content is stored if the store stays within `share` of its size limit."""
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return State("unreadable")
        mode = stat.S_IMODE(status.st_mode)
        mark = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
        if stat.S_ISDIR(status.st_mode):
            return State("folder", mode=mode)
        try:
            if stat.S_ISLNK(status.st_mode):
                return State("link", os.readlink(path))
            if not stat.S_ISREG(status.st_mode):
                return State("special")
            if status.st_size > self.max_file:
                return State("large", mark, mode)
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
                data = file.read()
        except FileNotFoundError:
            return None
        except OSError:
            return State("unreadable", mark, mode)
        digest = hashlib.sha256(data).hexdigest()
        if not self._keep(digest, data, share):
            return State("overflow", digest, mode)
        return State("file", digest, mode, status.st_ino if status.st_nlink > 1 else 0)

    def _keep(self, digest: str, data: bytes, share: float) -> bool:
        path = f"{self.folder}/{digest}"
        if (exists := os.access(path, os.F_OK)) and self.read(digest) is not None:
            return True
        if (size := self.size + len(data)) > self.max_total * share:
            return False
        try:
            if exists or not _create(path, data):  # A damaged copy, or one that another pygent is writing.
                atomic_write(Path(path), data)
        except OSError:
            return False
        self._size = size
        return True


def _create(path: str, data: bytes) -> bool:
    """Write in place, which is much faster than an atomic write. A truncated copy fails its digest check."""
    try:
        with open_private(path, "xb") as file:
            write_all(file, data)
    except FileExistsError:
        return False
    return True
