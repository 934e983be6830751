"""The two parts of a repository that are stored as content: its checkout and its stash."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from pygent.workspace.own_git import GitError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.states import State

INTENT_TO_ADD = "N"
_OPERATIONS = {
    "rebase-merge/": "rebase",
    "rebase-apply/": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_": "bisect",
}


@dataclass(frozen=True)
class Checkout:
    """What is checked out in a work tree. The parts make sense only together.

    Attributes:
        head: The ref that HEAD names, or an empty string if it is detached.
        commit: Its commit, or an empty string before the first one.
        files: The files of an operation in progress, such as `MERGE_HEAD`, by their name in git's folder.
        refs: The refs of that operation, such as `CHERRY_PICK_HEAD`.
        index: The output of `git ls-files -z --stage -v`, with the tag `INTENT_TO_ADD` added.
    """

    head: str
    commit: str
    files: dict[str, str]
    refs: dict[str, str]
    index: str

    @classmethod
    def load(cls, contents: Contents, state: State | None) -> Self:
        """Read a stored checkout."""
        header, _, index = _stored(contents, state).partition(b"\n")
        head, commit, files, refs = json.loads(header)
        return cls(head, commit, files, refs, os.fsdecode(index))

    def store(self, contents: Contents) -> State:
        """Store it, and return its state."""
        header = json.dumps([self.head, self.commit, self.files, self.refs], sort_keys=True)
        return _store(contents, "checkout", header.encode() + b"\n" + os.fsencode(self.index))

    @property
    def position(self) -> tuple[str, str]:
        """Where HEAD is."""
        return self.head, self.commit

    @property
    def operation(self) -> str:
        """The name of the operation in progress, such as "merge", if there is one."""
        names = [*self.files, *self.refs]
        return next((word for start, word in _OPERATIONS.items() if any(name.startswith(start) for name in names)), "")

    @cached_property
    def lines(self) -> frozenset[str]:
        """The entries of the index. A path with a conflict has several."""
        return frozenset(self.index.split("\0")[:-1])

    def entries(self, paths: set[str]) -> dict[str, set[str]]:
        """Return the index's lines for each of these paths."""
        found: dict[str, set[str]] = {path: set() for path in paths}
        for line in self.lines:
            if (path := path_of(line)) in found:
                found[path].add(line)
        return found

    def differing_paths(self, other: "Checkout") -> set[str]:
        """Return the paths whose entries differ in another index."""
        return set(map(path_of, self.lines ^ other.lines))


class StashEntry(NamedTuple):
    """One entry of the stash. `date` is in git's raw format."""

    commit: str
    date: str
    message: str


def path_of(line: str) -> str:
    """Return the path in a line of the index."""
    return line.partition("\t")[2]


def join_index(lines: set[str]) -> str:
    """Return the lines of an index in git's order: by path, and then by stage."""
    ordered = sorted(lines, key=lambda line: (os.fsencode(path_of(line)), line.partition("\t")[0][-1]))
    return "".join(f"{line}\0" for line in ordered)


def load_stash(contents: Contents, state: State | None) -> list[StashEntry]:
    """Read a stored stash, oldest entry first."""
    return [StashEntry(*entry) for entry in json.loads(_stored(contents, state))] if state else []


def store_stash(contents: Contents, entries: list[StashEntry]) -> State | None:
    """Store a stash, and return its state."""
    return _store(contents, "stash", json.dumps(entries).encode()) if entries else None


def _store(contents: Contents, kind: str, data: bytes) -> State:
    digest, is_stored = contents.add(data)
    return State(kind, digest, gap="" if is_stored else "overflow")


def _stored(contents: Contents, state: State | None) -> bytes:
    if not state or (data := contents.read(state.content)) is None:
        raise GitError("its stored state is missing or damaged")
    return data
