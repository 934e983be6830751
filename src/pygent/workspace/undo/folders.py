"""Decides, for each folder that a scan finds, whether undo enters it."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from pygent.config.folders import is_too_broad, state_folder
from pygent.workspace.undo.coverage import OTHER_VERSION_CONTROL, Coverage
from pygent.workspace.undo.stamps import INODE, MODE, MTIME, Stamp
from pygent.workspace.undo.states import State, kind_of
from pygent.workspace.undo.system import folder_identity, is_same_folder
from pygent.workspace.undo.tree import Row, Tree, split

MAX_PATHS = 200_000
MAX_PATHS_IN_IGNORED_FOLDER = 10_000


class FolderRules:
    """Gives each folder its state.

    During a call, a folder stays covered or excluded whatever happens to its name or to the ignore files. Otherwise
    files that merely came into view would count as new, and undo would delete them. After the baseline, a new ignore
    rule excludes only folders that a call created, so that the agent cannot remove the user's work from undo.

    Attributes:
        coverage: The ignore rules, as they were when they were last read.
        tracked: For each folder that would be excluded but holds tracked files, the leaves that lead to those.
        has_baseline: Whether the project has been scanned once.
    """

    def __init__(self, root: Path, added: Sequence[str], tree: Tree) -> None:
        self._root = root
        self._added = added
        self._tree = tree
        self._made_in_calls: set[str] = set()
        state = state_folder().resolve()
        # An added folder may hold the project, which is scanned under its relative names.
        self._own = (".pygent/sessions", os.path.relpath(state, root), str(state), str(root))
        self.coverage = Coverage(root)
        self.tracked = {name: set(tree.stamps.get(name, ())) for name, s in tree.states.items() if s.note == "tracked"}
        self.has_baseline = False

    def state_of(self, name: str, stamp: Stamp, earlier: dict[int, Row] | None, *, recheck: bool) -> State:
        """Return a folder's state. `earlier` has the rows from before the running call, and is None between calls."""
        identity = folder_identity(os.path.join(self._root, name))
        known = self._tree.states.get(name)
        origin = known if known and is_same_folder(known.identity, identity) else None
        if earlier is not None and not origin:
            origin = _moved_from(earlier.get(stamp[INODE]), identity, stamp)
        if origin and origin.kind == "excluded" and earlier is not None and origin.gap != "crowded":
            return origin
        if origin and origin is not known and (origin.kind == "excluded" or origin.note == "tracked"):
            gap, note = origin.gap or "regenerable", ""
        elif (same := origin or (known if kind_of(known) == "folder" else None)) and not recheck:
            gap, note = self._classify(name) if same.gap == "unreadable" else (same.gap, same.note)
        else:
            gap, note = self._classify(name)
            if earlier is not None:
                self._made_in_calls.add(name)
            if (gap or note == "tracked") and known and self._stays_covered(name, known):
                gap, note = "", known.note
        if gap and note != "tracked":
            # A change of mtime is all that can be known about the inside of a crowded folder.
            return State("excluded", f"{identity}@{stamp[MTIME]}" if gap == "crowded" else identity, 0, identity, gap)
        return State("folder", "", stat.S_IMODE(stamp[MODE]), identity, gap, note)

    def _stays_covered(self, name: str, known: State) -> bool:
        is_covered = known.kind == "folder" and known.note != "tracked"
        return is_covered and self.has_baseline and name not in self._made_in_calls

    def _classify(self, name: str) -> tuple[str, str]:
        """Return the gap and the note of a folder's state."""
        folder, leaf = split(name)
        parent = self._tree.states.get(folder)
        if name in self._own:
            return "own", ""
        if leaf == ".git" or leaf in OTHER_VERSION_CONTROL:
            return "git" if leaf == ".git" else "vcs", ""
        if parent and parent.note == "tracked":
            return "", "tracked" if name in self.tracked else ""  # Otherwise it is a submodule.
        in_ignored = bool(parent and parent.note == "ignored")
        is_added = name in self._added
        is_ignored = in_ignored or (not is_added and self.coverage.is_ignored_folder(name))
        if not is_added and self.coverage.is_regenerable_folder(name, is_ignored=is_ignored):
            return ("", "tracked") if name in self.tracked else ("regenerable", "")
        if (is_added or (is_ignored and not in_ignored)) and self._is_crowded(name, is_ignored=is_ignored):
            return "crowded", "tracked" if name in self.tracked else ""
        return "", "ignored" if is_ignored else ""

    def _is_crowded(self, name: str, *, is_ignored: bool) -> bool:
        is_counted = name in self._tree.subfolders.get(split(name)[0], ())
        limit = MAX_PATHS - (0 if is_counted else len(self._tree.states))
        limit = min(limit, MAX_PATHS_IN_IGNORED_FOLDER) if is_ignored else limit
        return is_too_broad(self._root / name) or self.coverage.holds_more_than(name, limit, is_ignored=is_ignored)


def _moved_from(row: Row | None, identity: str, stamp: Stamp) -> State | None:
    """Return the state that a folder had under another name. With no birth time, its mtime must be the same."""
    if not (row and row[2] and is_same_folder(row[2].identity, identity)):
        return None
    return row[2] if ":" in row[2].identity or row[1][MTIME] == stamp[MTIME] else None
