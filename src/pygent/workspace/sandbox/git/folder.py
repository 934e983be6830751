"""File access in a folder that a command controls. No symlink is followed, since it could lead out of the sandbox."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

MAX_BYTES = 500_000_000
MAX_DEPTH = 40

Stamp = tuple[int, int, int, int]  # Inode, size, mtime and ctime.

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Folder:
    """An open folder. It stays the same folder if it is renamed. Names are relative to it, with slashes.

    Attributes:
        location: A path that leads to it for as long as it is open.
    """

    def __init__(self, path: Path, *, is_disposable: bool = False) -> None:
        """Open it. In a disposable folder, whatever is in the way of a write is deleted."""
        self._descriptor = os.open(path, _FOLDER)
        self._is_disposable = is_disposable
        self.location = Path(f"/proc/{os.getpid()}/fd/{self._descriptor}")

    def close(self) -> None:
        """Close it."""
        os.close(self._descriptor)

    def names(self, name: str = ".") -> list[str]:
        """The entries of a folder, or none if it is missing."""
        with suppress(FileNotFoundError, NotADirectoryError), self._parent(f"{name}/.") as (parent, _):
            return os.listdir(parent)
        return []

    def scan(self, include: Callable[[str], bool]) -> dict[str, Stamp]:
        """The regular files whose names are included. Folders are offered with a final slash."""
        found: dict[str, Stamp] = {}

        def walk(descriptor: int, prefix: str) -> None:
            if prefix.count("/") > MAX_DEPTH:
                raise OSError(errno.ELOOP, "Folders are nested too deeply")
            for entry in list(os.scandir(descriptor)):
                name = prefix + entry.name
                with suppress(FileNotFoundError):
                    if entry.is_file(follow_symlinks=False):
                        if include(name):
                            found[name] = _stamp(entry.stat(follow_symlinks=False))
                    elif entry.is_dir(follow_symlinks=False) and include(f"{name}/"):
                        below = os.open(entry.name, _FOLDER, dir_fd=descriptor)
                        try:
                            walk(below, f"{name}/")
                        finally:
                            os.close(below)

        walk(self._descriptor, "")
        return found

    def stamp(self, name: str) -> Stamp | None:
        """What tells whether a file has changed, or None if there is no such file."""
        with suppress(FileNotFoundError, NotADirectoryError), self._parent(name) as (parent, last):
            if stat.S_ISREG((status := os.lstat(last, dir_fd=parent)).st_mode):
                return _stamp(status)
        return None

    def open(self, name: str) -> BinaryIO:
        """Open a regular file for reading."""
        with self._parent(name) as (parent, last):
            descriptor = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file", name)
        return os.fdopen(descriptor, "rb")

    def read(self, name: str) -> bytes | None:
        """A file's content, or None if it is missing."""
        with suppress(FileNotFoundError, NotADirectoryError), self.open(name) as file:
            if (size := os.fstat(file.fileno()).st_size) > MAX_BYTES:
                raise OSError(errno.EFBIG, "File too large", name)
            return file.read(size)
        return None

    @contextmanager
    def replacing(self, name: str, mtime_ns: int | None = None) -> Iterator[BinaryIO]:
        """Write a file as git does: to `NAME.lock`, which locks it, and is renamed unless an error is raised."""
        with self._parent(name, create=True) as (parent, last):
            lock = f"{os.urandom(6).hex()}.lock" if self._is_disposable else f"{last}.lock"
            descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=parent)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    yield file
                    file.flush()
                    if mtime_ns:
                        os.utime(descriptor, ns=(mtime_ns, mtime_ns))
                with suppress(OSError):  # git leaves empty folders among its refs.
                    (shutil.rmtree if self._is_disposable else os.rmdir)(last, dir_fd=parent)
                os.rename(lock, last, src_dir_fd=parent, dst_dir_fd=parent)
            except BaseException:
                os.unlink(lock, dir_fd=parent)
                raise

    def write(self, name: str, content: bytes, mtime_ns: int | None = None) -> None:
        """Replace a file."""
        with self.replacing(name, mtime_ns) as file:
            file.write(content)

    def make_folder(self, name: str) -> None:
        """Create a folder and its parents, unless they exist."""
        with self._parent(f"{name}/.", create=True):
            pass

    def remove(self, name: str) -> None:
        """Delete a file, or a folder with all that it holds."""
        with suppress(FileNotFoundError, NotADirectoryError), self._parent(name) as (parent, last):
            try:
                os.unlink(last, dir_fd=parent)
            except IsADirectoryError:
                shutil.rmtree(last, dir_fd=parent)

    def remove_if_empty(self, name: str) -> None:
        """Delete a folder, if it is empty."""
        with suppress(OSError), self._parent(name) as (parent, last):
            os.rmdir(last, dir_fd=parent)

    @contextmanager
    def _parent(self, name: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *folders, last = name.split("/")
        parent = self._descriptor
        with ExitStack() as stack:
            for folder in folders:
                if create and self._is_disposable:
                    with suppress(OSError):  # This deletes anything but a folder.
                        os.unlink(folder, dir_fd=parent)
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=parent)
                parent = os.open(folder, _FOLDER, dir_fd=parent)
                stack.callback(os.close, parent)
            yield parent, last


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
