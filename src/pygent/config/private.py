"""Files that only the user can read, and that are never reached through a link."""

import fcntl
import os
import shutil
import time
from pathlib import Path
from typing import BinaryIO

from pygent.errors import UsageError


def open_private(path: Path | str, mode: str = "a+b") -> BinaryIO:
    """Open a file without a buffer, so that what is written survives a crash of the process."""
    return open(path, mode, 0, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600))  # type: ignore[return-value]


def write_all(file: BinaryIO, data: bytes) -> None:
    """Write to a file without a buffer, which may take only a part at a time."""
    while data:
        data = data[file.write(data) :]


def append_line(file: BinaryIO, line: bytes) -> None:
    """Add a line. A torn one before it is ended first, so that it does not take this one with it."""
    size = os.fstat(file.fileno()).st_size
    torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
    write_all(file, b"\n" * torn + line + b"\n")


def atomic_write(path: Path, content: bytes | Path) -> None:
    """Give a file some bytes, or those of another file with its time, all at once or not at all."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open_private(draft, "xb") as file:
            write_all(file, content if isinstance(content, bytes) else b"")
        if isinstance(content, Path):
            shutil.copyfile(content, draft)
            status = content.stat()
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def try_lock(path: Path) -> BinaryIO | None:
    """The file, locked until it is closed or the process ends. None if another holds it."""
    file = open_private(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def wait_for_lock(path: Path, timeout: float) -> BinaryIO:
    """As `try_lock`, but wait for the lock. Raises a `UsageError` after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (lock := try_lock(path)):
        if time.monotonic() > deadline:
            raise UsageError(f"Another pygent has held {path} for {timeout:g} s. Close it, and try again.")
        time.sleep(0.02)
    return lock
