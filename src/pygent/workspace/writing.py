"""Writes one file so that a failure leaves the old one whole."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

from pygent.errors import ToolError


def check_writable(path: Path, name: str) -> None:
    """Refuse a read-only file, which a rename, or the root user, could otherwise replace."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError(f"{name} is read-only. Ask the user whether it may be changed.")


class AtomicWrite:
    """New bytes that wait beside their file. If the `with` block fails, all is put back, even after `commit`."""

    def __init__(self, path: Path, before: bytes | None, after: bytes) -> None:
        self._path, self._before, self._after = path, before, after
        self._draft: Path | None = None
        self._new_folders = [folder for folder in path.parents if not folder.exists()]
        self._committed = False

    def __enter__(self) -> Self:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # A rename would part the file from its other hard links.
            if self._before is None or self._path.stat().st_nlink == 1:
                self._write_draft()
        except BaseException:
            self._take_back()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_details: object) -> None:
        if kind:
            self._take_back()

    def commit(self) -> None:
        """Give the file its new bytes."""
        if self._draft:
            self._draft.replace(self._path)
            self._committed = True
        else:
            self._committed = True  # First, since this write can fail halfway.
            _overwrite(self._path, self._after)

    def _write_draft(self) -> None:
        self._draft = draft = self._path.with_name(f".pygent-{os.urandom(6).hex()}.tmp")
        old = None if self._before is None else self._path.stat()
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as file:
                if old and (old.st_uid, old.st_gid) != ((new := draft.stat()).st_uid, new.st_gid):
                    os.chown(draft, old.st_uid, old.st_gid)
                file.write(self._after)
                file.flush()
                os.fsync(file.fileno())
            if old:
                shutil.copystat(self._path, draft)  # The mode, and extended attributes such as access lists.
                os.utime(draft)
        except PermissionError:
            if not old:
                raise
            # The folder is closed to us, or the file is someone else's: only a write in place will do.
            draft.unlink(missing_ok=True)
            self._draft = None

    def _take_back(self) -> None:
        if self._committed and self._before is not None:
            try:
                _overwrite(self._path, self._before)
            except OSError as error:
                raise ToolError(f"A write failed, and {self._path} could not be put back: {error.strerror}.") from None
        elif leftover := self._path if self._committed else self._draft:
            with suppress(OSError):
                leftover.unlink()
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()


def _overwrite(path: Path, data: bytes) -> None:
    """Write in place. The file grows first, so that a full disk shows before any old byte is touched."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.write(data[size:])
        file.flush()
        file.seek(0)
        file.write(data[:size])
        file.truncate(len(data))
