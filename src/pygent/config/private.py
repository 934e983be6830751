"""Files that only the user can read, and that are never opened through a symlink."""

import fcntl
import os
import shutil
import time
from pathlib import Path
from typing import BinaryIO

from pygent.errors import UsageError


def open_private(path: Path | str, mode: str = "a+b") -> BinaryIO:
    """Open a file unbuffered, so that written data survives a crash of the process."""
    return open(path, mode, 0, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600))  # type: ignore[return-value]


def write_all(file: BinaryIO, data: bytes) -> None:
    """Write all the data to an unbuffered file, which may accept only part of it in one call."""
    while data:
        data = data[file.write(data) :]


def append_line(file: BinaryIO, line: bytes) -> None:
    """Append a line. If the last line is incomplete, end it first, so that the new line stays readable."""
    size = os.fstat(file.fileno()).st_size
    if size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n":
        line = b"\n" + line
    write_all(file, line + b"\n")


def atomic_write(path: Path, content: bytes | Path) -> None:
    """Replace a file atomically, with bytes or with the content and modification time of another file."""
    temporary = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open_private(temporary, "xb") as file:
            write_all(file, content if isinstance(content, bytes) else b"")
        if isinstance(content, Path):
            shutil.copyfile(content, temporary)
            status = content.stat()
            os.utime(temporary, ns=(status.st_atime_ns, status.st_mtime_ns))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def try_lock(path: Path) -> BinaryIO | None:
    """Lock a file until it is closed or the process ends. Returns None if the lock is already held."""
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
