"""File system features that Python's standard library lacks, or that differ between Linux and macOS."""

import fcntl
import os
import stat
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from pygent.config.private import open_private

_FICLONE = 0x40049409
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800
_CLONE_NOFOLLOW = 1


def open_regular(path: Path | str) -> int:
    """Open a file for reading. It never follows a symlink, nor waits for a pipe."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def clone(source: Path | str, destination: Path | str) -> None:
    """Make a new file that shares another's disk blocks (a reflink). Raises an `OSError` where that cannot be done."""
    if sys.platform == "darwin":
        if _libc().clonefile(os.fsencode(source), os.fsencode(destination), _CLONE_NOFOLLOW):
            raise OSError(f"{source} cannot be cloned")
        os.chmod(destination, 0o600)
    else:
        with open(open_regular(source), "rb") as old, open_private(destination, "xb") as new:
            try:
                fcntl.ioctl(new, _FICLONE, old.fileno())
            except OSError:
                os.unlink(destination)
                raise


def copy(source: Path | str, destination: Path | str) -> None:
    """Make a private copy of a file, as a reflink if possible."""
    import shutil

    try:
        clone(source, destination)
    except OSError:
        with open(open_regular(source), "rb") as old, open(destination, "xb", opener=_private) as new:
            shutil.copyfileobj(old, new, 2**20)


def folder_identity(path: Path | str) -> str:
    """Return `inode:birth time`, which survives a rename. A new folder often gets the inode of a deleted one.

    It is the inode alone where the file system keeps no birth time, and empty if the folder is missing.
    """
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    birth = getattr(status, "st_birthtime", None) or _linux_birth_time(path)
    return f"{status.st_ino}:{birth}" if birth else str(status.st_ino)


def is_same_folder(earlier: str, now: str) -> bool:
    """Compare two results of `folder_identity`. Records of version 1 have only the inode."""
    return bool(earlier) and earlier in (now, now.partition(":")[0])


def sync(path: Path | str, *, whole_disk: bool = False) -> None:
    """Wait until a file or folder, or everything on its file system, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not whole_disk:
            os.fsync(descriptor)
        elif sys.platform == "linux":
            _libc().syncfs(descriptor)
        else:
            os.sync()
    finally:
        os.close(descriptor)


@contextmanager
def readable(path: Path | str) -> Iterator[None]:
    """Let the owner read a path for a moment, if its mode or that of a folder above it forbids that."""
    with ExitStack() as modes:
        with suppress(OSError):
            for step in (*reversed(Path(path).parents), path):
                mode = os.lstat(step).st_mode
                is_folder = stat.S_ISDIR(mode)
                if not stat.S_ISLNK(mode) and not os.access(step, os.R_OK | (os.X_OK if is_folder else 0)):
                    with suppress(PermissionError):
                        os.chmod(step, mode | (0o500 if is_folder else 0o400))
                        modes.callback(os.chmod, step, mode)
        yield


def _linux_birth_time(path: Path | str) -> str:
    import ctypes

    result = ctypes.create_string_buffer(256)  # A `struct statx`, in which the birth time is at byte 80.
    statx = getattr(_libc(), "statx", None)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result):
        return ""
    seconds, nanoseconds = struct.unpack_from("qI", result, 80)
    return f"{seconds}.{nanoseconds:09}" if struct.unpack_from("I", result)[0] & _STATX_BTIME and seconds else ""


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)
