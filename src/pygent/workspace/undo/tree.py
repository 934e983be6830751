"""The last seen state of every path in a project, with the indexes that keep a scan fast."""

import os
from collections.abc import Iterable

from pygent.workspace.undo.stamps import INODE, SIZE, Stamp
from pygent.workspace.undo.states import State

Row = tuple[str, Stamp, State | None]


class Tree:
    """A table of paths.

    Attributes:
        states: By name.
        stamps: By folder and leaf, so that one comparison checks a whole folder.
        subfolders: The names of the covered folders in each folder.
        by_inode: The rows of folders and unread files, which a scan recognises after a move.
        gaps: Why each path that is not covered is not.
        repositories: The folders that hold a `.git`. The project's own is ".".
        ignored_sizes: The size of each ignored file that was copied to the store.
        unsaved: The rows that changed since the caller last cleared this.
    """

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.states: dict[str, State] = {}
        self.stamps: dict[str, dict[str, Stamp]] = {}
        self.subfolders: dict[str, set[str]] = {}
        self.by_inode: dict[int, Row] = {}
        self.gaps: dict[str, str] = {}
        self.repositories: set[str] = set()
        self.ignored_sizes: dict[str, int] = {}
        self.unsaved: dict[str, Row] = {}
        for row in rows:
            self.set(*row)

    def set(self, name: str, stamp: Stamp, state: State | None) -> None:
        """Replace a path's row, or remove it if `state` is None."""
        folder, leaf = split(name)
        self.unsaved[name] = row = name, stamp, state
        if name in self.states:
            self._remove(name, folder, leaf)
        if state is None:
            return
        self.states[name] = state
        self.stamps.setdefault(folder, {})[leaf] = stamp
        if state.kind == "folder":
            self.subfolders.setdefault(folder, set()).add(name)
        if stamp and (state.kind in ("folder", "excluded") or state.is_unread):
            self.by_inode[stamp[INODE]] = row
        elif stamp and state.note == "ignored" and not state.gap:
            self.ignored_sizes[name] = stamp[SIZE]
        if state.gap:
            self.gaps[name] = state.gap
        if leaf == ".git":
            self.repositories.add(folder or ".")

    def children(self, folder: str) -> list[str]:
        """The names of the paths directly in a folder."""
        return [os.path.join(folder, leaf) for leaf in self.stamps.get(folder, ())]

    def _remove(self, name: str, folder: str, leaf: str) -> None:
        del self.states[name]
        stamp = self.stamps[folder].pop(leaf)
        self.subfolders.get(folder, set()).discard(name)
        if stamp and self.by_inode.get(stamp[INODE], ("",))[0] == name:
            del self.by_inode[stamp[INODE]]
        self.gaps.pop(name, None)
        self.ignored_sizes.pop(name, None)
        if leaf == ".git":
            self.repositories.discard(folder or ".")


def split(name: str) -> tuple[str, str]:
    """Return a name's folder and leaf, as `os.path.split` does but several times as fast."""
    folder, slash, leaf = name.rpartition("/")
    return folder or slash, leaf
