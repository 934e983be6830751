"""What is at a path, and a change from one such state to another."""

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
    """What is at a path. Where there is nothing, None takes its place.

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
        """Whether no file or link is involved."""
        return all(state.kind in ("folder", "ignored") for state in (self.before, self.after) if state)

    @property
    def shown(self) -> str:
        """The name, with a slash if it is a folder's."""
        return f"{self.name}/" if self.of_folder else self.name

    @property
    def gap(self) -> str:
        """Why this change cannot be taken back, or nothing if it can."""
        gap = gap_in(self.before) or gap_in(self.after)
        return NOT_COVERED["git"] if gap and self.name.rpartition("/")[2] == ".git" else gap


def gap_in(state: State | None) -> str:
    """Why a state could not be stored, or nothing if it is."""
    return NOT_COVERED.get(state.kind, "") if state else ""


def kind_of(state: State | None) -> str:
    """The state's kind, which is empty where there is nothing."""
    return state.kind if state else ""


def dump_state(state: State | None) -> list[Any] | None:
    """A state as JSON values."""
    return [state.kind, state.content, state.mode, state.shared] if state else None


def load_state(stored: list[Any] | None) -> State | None:
    """The state that `dump_state` gave. Anything else raises `ValueError` or `TypeError`."""
    if stored is None:
        return None
    kind, content, mode, shared = stored
    if kind not in ("file", "link", "folder", *NOT_COVERED):
        raise ValueError(kind)
    return State(kind, str(content), int(mode), int(shared))
