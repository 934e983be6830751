"""The state of something that undo covers, and a change from one state to another.

A path's name is relative inside the project, and absolute outside. Other names hold `//`, which no path does:
`lib//refs/heads/main` is a branch of the repository in `lib`, and `//snapshots/db` is a declared snapshot.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

NOT_COVERED = {
    "regenerable": "dependencies, a cache or build output",
    "git": "part of git's own data",
    "vcs": "part of a version control system's own data",
    "own": "pygent's own data",
    "crowded": "a folder with too many files to save",
    "large": "larger than storage.undo_max_file_mb",
    "data": "more ignored data than a tenth of storage.undo_max_total_mb",
    "overflow": "the undo store or its disk was full; see storage.undo_max_total_mb",
    "unreadable": "not readable",
    "special": "not a regular file",
    "elsewhere": "checked out in another worktree",
    "broken": "git can no longer read the repository",
    "unsaved": "its save command failed",
    "ignored": "an ignored folder",  # Only in records of version 1, as is the next.
    "head": "moved before undo covered git; see git reflog",
}
SNAPSHOTS = "//snapshots/"
CHECKOUT = "checkout"
STASH = "stash"
_STORED = ("file", CHECKOUT, STASH, "snapshot")
_KINDS = (*_STORED, "link", "folder", "excluded", "special", "repository", "ref")


@dataclass(frozen=True, slots=True)
class State:
    """The state of something that exists. None represents what is missing.

    Attributes:
        kind: For a path, "file", "link", "folder", "special", or "excluded" for a folder that undo does not enter.
        content: A link's target, a ref's object, an excluded folder's identity, or the key of stored content. That
            key is a digest, or `inode:size:mtime` for a file that was not read.
        mode: The permission bits.
        identity: What a folder keeps when it is renamed, or the inode of a file that has several hard links.
        gap: If undo has no copy, a key of `NOT_COVERED`.
        note: "ignored" for ignored data, "tracked" for a folder of which only the tracked files are covered, or a
            branch's upstream.
    """

    kind: str
    content: str = ""
    mode: int = 0
    identity: str = field(default="", compare=False)
    gap: str = field(default="", compare=False)
    note: str = field(default="", compare=False)

    @property
    def is_unread(self) -> bool:
        """Whether this is a file that is known by its metadata, and not by a digest."""
        return self.kind == "file" and ":" in self.content


class Change(NamedTuple):
    """The change of one path, one part of a repository, or one snapshot."""

    name: str
    before: State | None
    after: State | None

    @property
    def of_path(self) -> bool:
        """Whether it is about a path, and not about git or a snapshot."""
        return is_path(self.name)

    @property
    def of_folder(self) -> bool:
        """Whether only folders are involved, and no file or symlink."""
        return all(state.kind in ("folder", "excluded") for state in (self.before, self.after) if state)

    @property
    def shown(self) -> str:
        """The name to display, with a trailing slash for a folder."""
        return f"{self.name}/" if self.of_folder else display_name(self.name)


class Step(NamedTuple):
    """A change to reverse.

    Attributes:
        change: The change.
        sure: False if it was found after a crash, and so may be the user's.
        in_command: Whether it was made while a command ran, when a save by the user looks the same.
    """

    change: Change
    sure: bool = True
    in_command: bool = False


def is_path(name: str) -> bool:
    """Return whether a name is a path's."""
    return "//" not in name


def repository_of(name: str) -> str:
    """Return the folder of the repository that a name belongs to, or an empty string if it is not git's."""
    return "" if is_path(name) else name.partition("//")[0]


def display_name(name: str) -> str:
    """Return a name in the user's words."""
    if is_path(name):
        return name
    if name.startswith(SNAPSHOTS):
        return f"snapshot {name.removeprefix(SNAPSHOTS)}"
    repository, _, item = name.partition("//")
    words = {CHECKOUT: "HEAD and the index", STASH: "the stash"}.get(item, item)
    words = words.replace("refs/heads/", "branch ", 1).replace("refs/tags/", "tag ", 1)
    return words if repository == "." else f"{words} in {repository}"


def lineage(name: str) -> Iterator[str]:
    """Yield a name, and then the folders that hold it, from the nearest up."""
    while name:
        yield name
        name = name.rpartition("/")[0]


def gap_in(state: State | None) -> str:
    """Return why a state could not be stored, or an empty string if it was stored."""
    return NOT_COVERED[state.gap] if state and state.gap else ""


def kind_of(state: State | None) -> str:
    """Return the state's kind, or an empty string for what is missing."""
    return state.kind if state else ""


def stored_keys(states: Iterable[State | None]) -> set[str]:
    """Return the keys of the stored content that these states refer to."""
    return {state.content for state in states if state and state.kind in _STORED}


def dump_state(state: State | None) -> list[Any] | None:
    """Convert a state to JSON values."""
    return [state.kind, state.content, state.mode, state.identity, state.gap, state.note] if state else None


def load_state(stored: list[Any] | None) -> State | None:
    """Convert the output of `dump_state` back. Anything else raises `ValueError` or `TypeError`."""
    if stored is None:
        return None
    kind, content, mode, identity, gap, note = _from_version_1(*stored) if len(stored) == 4 else stored
    if kind not in _KINDS or (gap and gap not in NOT_COVERED):
        raise ValueError(kind)
    return State(kind, str(content), int(mode), str(identity), gap, str(note))


def _from_version_1(kind: str, content: str, mode: int, inode: int) -> tuple[str, str, int, str, str, str]:
    """Version 1 had a kind for each reason why a path was not stored."""
    if kind == "ignored":
        return "excluded", content, mode, content, kind, ""
    if kind in NOT_COVERED:
        return "file" if content else "special", content, mode, "", kind, ""
    return kind, content, mode, str(inode or ""), "", ""
