"""Changes to files that are worked out first, shown, and only then written."""

import difflib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from pygent.errors import ToolError


@dataclass(frozen=True)
class FileChange:
    """New bytes for one file.

    Attributes:
        path: The file, with links resolved.
        name: The path as it is shown.
        before: What the file held when the change was worked out; None for a new file.
        after: What it will hold.
        encoding: How to read both as text.
    """

    path: Path
    name: str
    before: bytes | None
    after: bytes
    encoding: str = "utf-8"

    @property
    def diff(self) -> str:
        """The change as a unified diff."""
        old, new = (
            [line.decode(self.encoding, "replace") for line in data.splitlines(keepends=True)]
            for data in (self.before or b"", self.after)
        )
        source = "/dev/null" if self.before is None else f"a/{self.name}"
        lines = difflib.unified_diff(old, new, source, f"b/{self.name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


@dataclass(frozen=True)
class Proposal:
    """What a writing tool returns in place of writing: its changes, and what to tell the model once they are made."""

    changes: tuple[FileChange, ...]
    report: str

    @property
    def diff(self) -> str:
        """All the changes as one unified diff."""
        return "".join(change.diff for change in self.changes)

    def apply(self) -> None:
        """Write the changes.

        Raises:
            ToolError: A file is no longer as it was when the change was worked out.
        """
        for change in self.changes:
            if (change.path.read_bytes() if change.path.exists() else None) != change.before:
                raise ToolError(f"{change.name} changed in the meantime, so nothing was written. Read it again.")
        for change in self.changes:
            _write(change.path, change.after)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".pygent-{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
