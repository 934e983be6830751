"""Stores contents once each, and captures the state of a path.

Content is stored under its SHA-256. A file that is too large to read is stored whole, under its metadata: as a reflink
when it is captured, or in any way that works when undo is about to overwrite it.
"""

import hashlib
import math
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pygent.config.private import atomic_write, open_private, write_all
from pygent.session.models import new_id
from pygent.workspace.undo import databases, system
from pygent.workspace.undo.states import State

_SYNCED_ONE_BY_ONE = 250  # With more new files than this, syncing the whole file system is quicker.


class Contents:
    """The content store of one project. Sizes are in bytes."""

    def __init__(self, folder: Path, max_file: int, max_total: int) -> None:
        self.folder = folder
        self.max_file = max_file
        self.max_total = max_total
        self._size: int | None = None
        self._unsynced: list[str] = []
        self._devices_without_reflinks: set[int] = set()

    @property
    def size(self) -> int:
        """The size at the latest inventory, plus what this process has added since. Reflinks take no room."""
        if self._size is None:
            self.inventory()
        return self._size or 0

    def inventory(self) -> dict[str, int]:
        """The size of each stored content, by its key."""
        sizes = {}
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    sizes[entry.name] = entry.stat().st_size
        self._size = sum(size for key, size in sizes.items() if ":" not in key)
        return sizes

    def read(self, key: str) -> bytes | None:
        """The bytes with this digest, or None if they are missing or damaged, or the key is no digest."""
        with suppress(OSError, ValueError):
            if ":" not in key and hashlib.sha256(data := (self.folder / key).read_bytes()).hexdigest() == key:
                return data
        return None

    def holds(self, key: str) -> bool:
        """Whether the content with this key is stored and, if the key is a digest, undamaged."""
        with suppress(OSError, ValueError), (self.folder / key).open("rb") as file:
            return ":" in key or hashlib.file_digest(file, "sha256").hexdigest() == key
        return False

    def add(self, data: bytes, share: float = math.inf) -> tuple[str, bool]:
        """Store bytes if the store stays within `share` of its limit. Returns their key, and whether it did."""
        digest = hashlib.sha256(data).hexdigest()
        path = f"{self.folder}/{digest}"
        if (exists := os.access(path, os.F_OK)) and self.holds(digest):
            return digest, True
        if share < math.inf and self.size + len(data) > self.max_total * share:
            return digest, False
        try:
            if exists or not _create(path, data):  # A damaged copy, or one that another pygent is writing.
                atomic_write(Path(path), data)
        except OSError:
            return digest, False
        self._note_added(digest, len(data))
        return digest, True

    def add_file(self, temporary: Path) -> str:
        """Move a `temporary` file into the store, whatever its size, and return its key."""
        with temporary.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            size = 0 if (self.folder / digest).exists() else file.tell()
        temporary.replace(self.folder / digest)
        self._note_added(digest, size)
        return digest

    @contextmanager
    def temporary(self) -> Iterator[Path]:
        """A free name on the store's disk. What a crash leaves there is pruned."""
        path = self.folder / f"{new_id()}.tmp"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def sync(self) -> None:
        """Wait until the contents that this process added are on the disk."""
        keys, self._unsynced = self._unsynced, []
        if len(keys) > _SYNCED_ONE_BY_ONE:
            system.sync(self.folder, whole_disk=True)
        elif keys:
            for path in (*(self.folder / key for key in keys), self.folder):
                with suppress(FileNotFoundError):  # It has been pruned.
                    system.sync(path)

    def capture(self, path: str, share: float = math.inf, *, unread: str = "", unlock: bool = False) -> State | None:
        """Capture a path's state, and store a file's content.

        Args:
            path: The absolute path.
            share: How much of the store's size limit may be used.
            unread: If set, a file is only cloned, and this is its gap if that fails.
            unlock: Whether to make the path readable for a moment, if it is not.
        """
        state = self._capture(path, share, unread)
        if not (unlock and state and state.gap == "unreadable"):
            return state
        with system.readable(os.path.dirname(path)):
            state = self._capture(path, share, unread)
            if state and state.kind == "file" and state.gap == "unreadable":
                with system.readable(path):
                    opened = self._capture(path, share, unread)
                return opened and replace(opened, mode=state.mode)
        return state

    def rescue(self, path: Path, state: State) -> None:
        """Store a file that is about to be overwritten or deleted, whatever its size, or raise an `OSError`."""
        if state.gap and not self.holds(state.content):
            # A hard link needs no room. It is safe if nothing will write to this inode again.
            is_unshared = path.lstat().st_nlink == 1 and not databases.is_database(path)
            with system.readable(path):
                self._store_whole(str(path), state.content, _link_or_copy if is_unshared else system.copy)

    def _capture(self, path: str, share: float, unread: str) -> State | None:
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                return State("link", os.readlink(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return State("special", gap="unreadable")
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            return State("folder", mode=mode, identity=system.folder_identity(path))
        if not stat.S_ISREG(status.st_mode):
            return State("special", gap="special")
        inode = str(status.st_ino) if status.st_nlink > 1 else ""
        try:
            if gap := "large" if status.st_size > self.max_file else unread:
                key = metadata_key(path, status)
                return State("file", key, mode, inode, "" if self._clone(path, key, status.st_dev) else gap)
            digest, is_stored = self.add(self._read_file(path), share)
        except FileNotFoundError:
            return None
        except OSError:
            return State("file", metadata_key(path, status), mode, gap="unreadable")
        return State("file", digest, mode, inode, "" if is_stored else "overflow")

    def _read_file(self, path: str) -> bytes:
        with open(system.open_regular(path), "rb", 0) as file:
            data = file.read()
        if not (data.startswith(databases.HEADER) and databases.log_status(path)):
            return data
        with self.temporary() as temporary:
            databases.copy_with_log(path, temporary, system.copy)
            return temporary.read_bytes()

    def _clone(self, path: str, key: str, device: int) -> bool:
        if device not in self._devices_without_reflinks and not self.holds(key):
            try:
                self._store_whole(path, key, system.clone)
            except (FileNotFoundError, PermissionError):
                return False
            except OSError:
                self._devices_without_reflinks.add(device)
        return device not in self._devices_without_reflinks

    def _store_whole(self, path: str, key: str, copy: Callable[[str, str], None]) -> None:
        with self.temporary() as temporary:
            if databases.log_status(path):
                databases.copy_with_log(path, temporary, copy)
            else:
                copy(path, str(temporary))
            temporary.chmod(0o600)
            temporary.replace(self.folder / key)
        self._note_added(key, 0)

    def _note_added(self, key: str, size: int) -> None:
        self._unsynced.append(key)
        if self._size is not None:
            self._size += size


def metadata_key(path: str, status: os.stat_result) -> str:
    """Return the key of a file that is not read. A database's key changes with its log."""
    log = databases.log_status(path)
    size = status.st_size + (log.st_size if log else 0)
    return f"{status.st_ino}:{size}:{max(status.st_mtime_ns, log.st_mtime_ns if log else status.st_mtime_ns)}"


def _create(path: str, data: bytes) -> bool:
    """Write in place, which is much faster than an atomic write. A truncated copy fails its digest check."""
    try:
        with open_private(path, "xb") as file:
            write_all(file, data)
    except FileExistsError:
        return False
    except OSError:
        with suppress(OSError):
            os.unlink(path)  # On a full disk, the journal needs that room.
        raise
    return True


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:
        system.copy(source, destination)
