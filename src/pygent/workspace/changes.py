"""Proposed file changes, which are computed first, shown to the user, and only then written."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pygent.config.text import decode
from pygent.errors import ToolError
from pygent.workspace.diff import unified
from pygent.workspace.matching import with_endings_of
from pygent.workspace.writing import AtomicDelete, AtomicWrite, check_writable


@dataclass(frozen=True)
class FileChange:
    """New bytes for one file.

    Attributes:
        path: The file, with symlinks resolved.
        name: The path as it is shown.
        before: The file's content when the change was proposed; None for a new file.
        after: Its new content.
        encoding: How to read both as text.
        deletes: Whether the file is removed. `after` is then empty.
        mode: The permission bits of a new file, if they are not the default ones.
    """

    path: Path
    name: str
    before: bytes | None
    after: bytes
    encoding: str = "utf-8"
    deletes: bool = False
    mode: int | None = None

    @property
    def is_empty(self) -> bool:
        """Whether it would leave the file as it is."""
        return self.before is None if self.deletes else self.after == self.before

    @cached_property
    def diff(self) -> str:
        """The change as a unified diff."""
        if self.before == self.after:
            return ""
        old, new = (data.decode(self.encoding, "replace") for data in (self.before or b"", self.after))
        old_name = "/dev/null" if self.before is None else f"a/{self.name}"
        return unified(old, new, old_name, "/dev/null" if self.deletes else f"b/{self.name}")

    def with_text(self, text: str) -> "FileChange":
        """The change with this as the whole new text, in the file's encoding and with its line endings.

        Raises:
            ToolError: The encoding cannot hold the text, or the file is binary.
        """
        decoded = decode(self.before or b"")
        text = with_endings_of(decoded.text, text.removeprefix("\ufeff") if decoded.bom else text)
        return replace(self, after=decoded.encode(text), encoding=decoded.encoding)


@dataclass(frozen=True)
class Proposal:
    """What a writing tool returns instead of writing: its changes, and the result to give the model afterwards."""

    changes: tuple[FileChange, ...]
    report: str

    @property
    def diff(self) -> str:
        """All the changes as one unified diff."""
        return "".join(change.diff for change in self.changes)

    def with_contents(self, contents: Mapping[str, bytes]) -> "Proposal":
        """Return the proposal with other new contents for some files, by name."""
        changes = (
            replace(change, after=contents[change.name], deletes=False)
            if contents.get(change.name, change.after) != change.after
            else change
            for change in self.changes
        )
        return replace(self, changes=tuple(change for change in changes if not change.is_empty))

    def apply(self) -> None:
        """Write all the changes, or none.

        Raises:
            ToolError: A file has changed since the change was proposed, or cannot be written.
        """
        with ExitStack() as cleanup:
            writes: dict[FileChange, AtomicWrite | AtomicDelete] = {}
            try:
                for change in self.changes:
                    _check(change)
                    writes[change] = _writer(change)
                    cleanup.enter_context(writes[change])
                for change, write in writes.items():
                    _check(change)  # Check again, since writing the temporary files takes time.
                    write.commit()
            except OSError as error:
                raise ToolError(f"{change.name} could not be written: {error.strerror}. No file was changed.") from None


def _writer(change: FileChange) -> AtomicWrite | AtomicDelete:
    if change.deletes:
        return AtomicDelete(change.path)
    return AtomicWrite(change.path, change.before, change.after, change.mode)


def _check(change: FileChange) -> None:
    path = change.path
    same = path.read_bytes() == change.before if path.is_file() else change.before is None and not path.exists()
    # A symlink that has appeared in the path would lead to a file that nobody approved.
    if not same or Path(os.path.realpath(path)) != path:
        raise ToolError(f"{change.name} changed in the meantime, so nothing was written. Read it again.")
    check_writable(path, change.name)
