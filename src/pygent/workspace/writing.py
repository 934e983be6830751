"""Writes one file atomically, so that a failure leaves the old content intact."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Self

from pygent.errors import ToolError


def check_writable(path: Path, name: str) -> None:
    """Refuse a read-only file, which a rename, or the root user, could otherwise replace."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError(f"{name} is read-only. Ask the user whether it may be changed.")


class AtomicWrite:
    """New content staged in a temporary file. If the `with` block fails, it is rolled back, even after `commit`."""

    def __init__(self, path: Path, before: bytes | None, after: bytes, mode: int | None = None) -> None:
        self._mode = mode
        self._path = path
        self._before = before
        self._after = after
        self._temporary: Path | None = None
        self._new_folders = [folder for folder in path.parents if not folder.exists()]
        self._committed = False

    def __enter__(self) -> Self:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # A rename would separate the file from its other hard links.
            if self._before is None or self._path.stat().st_nlink == 1:
                self._write_temporary()
        except BaseException:
            self._roll_back()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_details: object) -> None:
        if kind:
            self._roll_back()

    def commit(self) -> None:
        """Replace the file's content."""
        if self._temporary:
            self._temporary.replace(self._path)
            self._committed = True
        else:
            self._committed = True  # Set first, since this write can fail halfway.
            _overwrite(self._path, self._after)

    def _write_temporary(self) -> None:
        self._temporary = temporary = _temporary_beside(self._path)
        old = None if self._before is None else self._path.stat()
        try:
            with open(
                temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)
            ) as file:
                if old and (old.st_uid, old.st_gid) != ((new := temporary.stat()).st_uid, new.st_gid):
                    os.chown(temporary, old.st_uid, old.st_gid)
                file.write(self._after)
                file.flush()
                os.fsync(file.fileno())
            if old:
                shutil.copystat(self._path, temporary)  # The mode, and extended attributes such as access lists.
                os.utime(temporary)
            elif self._mode is not None:
                temporary.chmod(self._mode)
        except PermissionError:
            if not old:
                raise
            # The folder is not writable, or another user owns the file, so it must be written in place.
            temporary.unlink(missing_ok=True)
            self._temporary = None

    def _roll_back(self) -> None:
        if self._committed and self._before is not None:
            try:
                _overwrite(self._path, self._before)
            except OSError as error:
                raise ToolError(f"A write failed, and {self._path} could not be restored: {error.strerror}.") from None
        elif leftover := self._path if self._committed else self._temporary:
            with suppress(OSError):
                leftover.unlink()
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()


class AtomicDelete:
    """A deletion that is rolled back if the `with` block fails, even after `commit`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._temporary = _temporary_beside(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_details: object) -> None:
        with suppress(FileNotFoundError):
            if kind:
                self._temporary.rename(self._path)
            else:
                self._temporary.unlink()

    def commit(self) -> None:
        """Remove the file from its path."""
        self._path.rename(self._temporary)


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".pygent-{os.urandom(6).hex()}.tmp")


def _overwrite(path: Path, data: bytes) -> None:
    """Write in place. The file is extended first, so that a full disk is detected before any old byte changes."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.write(data[size:])
        file.flush()
        file.seek(0)
        file.write(data[:size])
        file.truncate(len(data))


def remove_folder(path: Path) -> None:
    """Remove a folder with all that it holds, read-only folders too. No symlink is followed."""
    for parent, folders, _ in os.walk(path):
        for folder in (os.path.join(parent, name) for name in folders):
            mode = os.lstat(folder).st_mode
            if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
                os.chmod(folder, stat.S_IRWXU)
    if path.exists():
        shutil.rmtree(path)
