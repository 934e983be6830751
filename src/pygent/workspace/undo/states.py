"""The state of a path, and a change from one state to another."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

NOT_COVERED = {
    "ignored": "an ignored folder",
    "git": "part of git's own data",
    "large": "larger than storage.undo_max_file_mb",
    "overflow": "the undo store or its disk was full; see storage.undo_max_total_mb",
    "unreadable": "it could not be read",
    "special": "not a regular file",
}


@dataclass(frozen=True, slots=True)
class State:
    """The state of a path that exists. None represents a missing path.

    Attributes:
        kind: "file", "link" or "folder", or else a key of `NOT_COVERED`.
        content: A file's digest or a link's target. For what is not covered, something that changes when it does.
        mode: The permission bits.
        shared: The inode of a file that has several hard links.
    """

    kind: str
    content: str = ""
    mode: int = 0
    shared: int = field(default=0, compare=False)


class Change(NamedTuple):
    """One path's change. `name` is relative inside the project, and absolute outside."""

    name: str
    before: State | None
    after: State | None

    @property
    def of_folder(self) -> bool:
        """Whether only folders are involved, and no file or symlink."""
        return all(state.kind in ("folder", "ignored") for state in (self.before, self.after) if state)

    @property
    def shown(self) -> str:
        """The name to display, with a trailing slash for a folder."""
        return f"{self.name}/" if self.of_folder else self.name

    @property
    def gap(self) -> str:
        """Why this change cannot be undone, or an empty string if it can."""
        gap = gap_in(self.before) or gap_in(self.after)
        return NOT_COVERED["git"] if gap and self.name.rpartition("/")[2] == ".git" else gap


def gap_in(state: State | None) -> str:
    """Return why a state could not be stored, or an empty string if it was stored."""
    return NOT_COVERED.get(state.kind, "") if state else ""


def kind_of(state: State | None) -> str:
    """Return the state's kind, or an empty string for a missing path."""
    return state.kind if state else ""


def dump_state(state: State | None) -> list[Any] | None:
    """Convert a state to JSON values."""
    return [state.kind, state.content, state.mode, state.shared] if state else None


def load_state(stored: list[Any] | None) -> State | None:
    """Convert the output of `dump_state` back. Anything else raises `ValueError` or `TypeError`."""
    if stored is None:
        return None
    kind, content, mode, shared = stored
    if kind not in ("file", "link", "folder", *NOT_COVERED):
        raise ValueError(kind)
    return State(kind, str(content), int(mode), int(shared))
