"""Finds what changed in a project since the last scan, reading only the files whose metadata changed."""

import os
import stat
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pygent.errors import PygentError
from pygent.workspace.undo import folders, system
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.coverage import CACHES, Coverage
from pygent.workspace.undo.databases import SIDECARS
from pygent.workspace.undo.stamps import (
    CTIME,
    INODE,
    MODE,
    SIZE,
    Stamp,
    distrusted,
    fold_database_logs,
    has_log,
    is_settled,
    list_folder,
)
from pygent.workspace.undo.states import Change, State, kind_of
from pygent.workspace.undo.tree import Row, Tree, split
from pygent.workspace.undo.watcher import Watcher, start_watcher

# Shares of the store's size limit. What a command leaves can fill less than what the user saves.
BASELINE_SHARE = 0.75
CALL_SHARE = 0.9
IGNORED_SHARE = 0.1
SMALL_FILE = 2**14  # Up to this size, a file that git ignores by its name is not counted as ignored data.


class TooManyPathsError(PygentError):
    """The project is too large to scan."""


class Scanner:
    """Scans a project and the folders that were added to it. Setting `stop` ends a scan between calls early.

    Attributes:
        tree: What the last scan saw.
        made_by_agent: The paths that are not covered, but hold only what the agent's commands wrote.
        has_new_exclusions: Whether something was excluded since the last `cover_tracked`.
    """

    def __init__(
        self,
        root: Path,
        added: Sequence[str],
        contents: Contents,
        rows: Iterable[Row],
        stop: threading.Event | None = None,
    ) -> None:
        self._root = root
        self._added = added
        self._contents = contents
        self.tree = Tree(rows)
        self._rules = folders.FolderRules(root, added, self.tree)
        self._rules_changed = True
        self._tops: dict[str, set[str]] = {}  # An added folder is the one leaf of its parent that is scanned.
        for folder, leaf in map(split, added):
            self._tops.setdefault(folder, set()).add(leaf)
        self._watcher: Watcher | None = None
        self._watched_tops: list[str] = []
        self._tracked_data: set[str] = set()
        self.made_by_agent: set[str] = set()
        self.has_new_exclusions = True
        self._stop = stop or threading.Event()

    @property
    def is_watching(self) -> bool:
        """Whether the kernel says what changed."""
        return bool(self._watcher and self._watcher.is_open)

    def watch(self) -> None:
        """Have the kernel say what changed from now on, if it can. The next scan is still a full one."""
        self._watcher = start_watcher([self._root, *map(Path, self._added)])

    def close(self) -> None:
        """Stop watching."""
        if self._watcher:
            self._watcher.close()

    def scan(self, *, in_call: bool, full: bool = False) -> list[Change]:
        """Return what changed. With `full`, look at every path even if the kernel could say which changed.

        Raises:
            TooManyPathsError: Between calls, the project has too many paths.
        """
        self._earlier = dict(self.tree.by_inode) if in_call else None
        self._changes = dict[str, Change]()
        reported = self._reported()
        if not (self._rules_changed and not in_call):
            self._walk(None if full else reported, recheck=False)
        if self._rules_changed and not in_call:
            self._rules.coverage = Coverage(self._root)
            self._walk(None, recheck=True)
            self._rules_changed = False
            self._rules.has_baseline = True
        return [change for change in self._changes.values() if change.before != change.after and not _is_noise(change)]

    def scan_for_unreported(self) -> list[Change]:
        """Return the changes for which the kernel gave no event: writes through a memory map, or another hard link."""
        self.scan(in_call=False)
        changes = self.scan(in_call=True, full=True)
        if (late := self._watcher.changed() if self._watcher else None) is None:
            self._watched_tops = []
            return []
        self._earlier = None
        self._walk(late, recheck=False)
        saved_meanwhile = {os.path.join(folder, leaf) for folder, leaves in late.items() for leaf in leaves}
        return [change for change in changes if change.before and change.after and change.name not in saved_meanwhile]

    def cover_tracked(self, tracked_under: Callable[[str], list[str]]) -> None:
        """Cover the tracked files in excluded folders and among ignored data. Call it between calls."""
        tracked: dict[str, set[str]] = {}
        excluded = {name for name, gap in self.tree.gaps.items() if gap in ("regenerable", "crowded")}
        for top in excluded | {name for name in self._rules.tracked if split(name)[0] not in self._rules.tracked}:
            for name in tracked_under(f"{top}/"):
                while name != top:
                    name, leaf = split(name)
                    tracked.setdefault(name, set()).add(leaf)
        data = {name for name, gap in self.tree.gaps.items() if gap == "data" and name in tracked_under(name)}
        if tracked != self._rules.tracked or data:
            self._rules.tracked = tracked
            self._tracked_data |= data
            self.retry(data)
            self._rules_changed = True
            self.scan(in_call=False)
        self.has_new_exclusions = False

    def retry(self, names: Iterable[str]) -> None:
        """Have the next scan capture these files again."""
        for folder, leaf in map(split, names):
            self.tree.stamps[folder][leaf] = distrusted(self.tree.stamps[folder][leaf])
            self._watched_tops = []

    def _reported(self) -> dict[str, set[str]] | None:
        """The leaves that changed in each folder, or None if everything must be looked at."""
        if not self._watcher:
            return None
        reported = self._watcher.changed()
        tops = [system.folder_identity(self._path(top)) for top in ("", *self._tops)]
        if reported is None or tops != self._watched_tops:
            self._watched_tops = tops
            return None
        for folder, leaf in (split(name) for name, gap in self.tree.gaps.items() if gap == "crowded"):
            reported.setdefault(folder, set()).add(leaf)
        return reported

    def _walk(self, reported: dict[str, set[str]] | None, *, recheck: bool) -> None:
        """List the folders first, and capture the files last, so that the most valuable are stored first."""
        self._recheck = recheck
        self._files = dict[str, Stamp]()
        for folder in ["", *self._tops] if reported is None else sorted(reported):
            if not folder or folder in self._tops or kind_of(self.tree.states.get(folder)) == "folder":
                waiting = self._visit(folder, None if reported is None else reported[folder])
                while waiting and not self._should_stop():
                    waiting += self._visit(waiting.pop(), None)
        self._capture_files()

    def _visit(self, folder: str, leaves: set[str] | None) -> list[str]:
        """Compare a folder, or only some of its leaves, with the tree. Returns the subfolders to visit in full."""
        known = self.tree.stamps.get(folder, {})
        if leaves and any(leaf.endswith(SIDECARS) or has_log(known.get(leaf, ())) for leaf in leaves):
            bases = {leaf.rpartition("-")[0] if leaf.endswith(SIDECARS) else leaf for leaf in leaves}
            leaves = leaves | {base + ending for base in bases if base for ending in ("", *SIDECARS)}
        allowed = self._allowed(folder)
        wanted = leaves if allowed is None else allowed if leaves is None else allowed & leaves
        if (found := self._list(folder, wanted)) is None:
            return []
        if leaves is not None or self._recheck or found != known:
            fold_database_logs(self._path(folder), found)
            for leaf in (known.keys() if leaves is None else leaves & known.keys()) - found.keys():
                self._update(os.path.join(folder, leaf), (), None)
            self._compare(folder, found, known)
        subfolders = self.tree.subfolders.get(folder, set())
        return list(subfolders if leaves is None else subfolders & {os.path.join(folder, leaf) for leaf in leaves})

    def _allowed(self, folder: str) -> set[str] | None:
        """The only leaves of a folder that are covered, or None if all are."""
        state = self.tree.states.get(folder)
        if state and state.note == "tracked":
            return self._rules.tracked.get(folder, set())
        return None if state else self._tops.get(folder)

    def _list(self, folder: str, leaves: set[str] | None) -> dict[str, Stamp] | None:
        def watch_and_list() -> dict[str, Stamp]:
            if self._watcher:
                self._watcher.add(folder, path)
            return list_folder(path, leaves)

        path = self._path(folder)
        try:
            with suppress(PermissionError):
                return watch_and_list()
            if self._earlier is None and not self.tree.stamps.get(folder):
                return watch_and_list()
            with system.readable(path):  # It was covered until a `chmod` closed it.
                return watch_and_list()
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError:
            if self._earlier is None and (state := self.tree.states.get(folder)):
                stamp = self.tree.stamps[split(folder)[0]][split(folder)[1]]
                self._update(folder, stamp, State("excluded", state.identity, 0, state.identity, "unreadable"))
            return None

    def _compare(self, folder: str, found: dict[str, Stamp], known: dict[str, Stamp]) -> None:
        prefix = os.path.join(folder, "")
        for leaf, stamp in found.items():
            name = prefix + leaf
            if not stat.S_ISDIR(stamp[MODE]):
                if stamp != known.get(leaf):
                    if kind_of(self.tree.states.get(name)) == "folder":
                        self._update(name, (), None)
                    self._files[name] = stamp
            elif self._recheck or stamp != known.get(leaf):
                self._files.pop(name, None)
                self._update(name, stamp, self._rules.state_of(name, stamp, self._earlier, recheck=self._recheck))
        if self._earlier is None and len(self.tree.states) + len(self._files) > folders.MAX_PATHS:
            new = sum(name not in self.tree.states for name in self._files)
            if len(self.tree.states) + new > folders.MAX_PATHS:
                raise TooManyPathsError(f"The project has more than {folders.MAX_PATHS:,} files.")

    def _capture_files(self) -> None:
        in_call = self._earlier is not None
        has_baseline = self._rules.has_baseline
        share = CALL_SHARE if in_call else 1.0 if has_baseline else BASELINE_SHARE
        files = sorted((self._is_ignored(name, stamp), stamp[SIZE], name, stamp) for name, stamp in self._files.items())
        # Ignored files that appear later get as much room again, so that a large data set does not shut them out.
        room = self._contents.max_total * IGNORED_SHARE * (2 if has_baseline else 1)
        room -= sum(self.tree.ignored_sizes.values()) if files and files[-1][0] else 0
        for is_ignored, size, name, stamp in files:
            if self._should_stop():
                return
            known = self.tree.states.get(name)
            _, old_stamp, moved = (self._earlier or {}).get(stamp[INODE], ("", (), None))
            is_moved = bool(moved and moved.is_unread and old_stamp[SIZE:CTIME] == stamp[SIZE:CTIME])
            unread = (moved.gap or "data") if moved and is_moved else ""
            if is_ignored and not in_call and name not in self.tree.ignored_sizes and name not in self._tracked_data:
                room -= size
                unread = "data" if room < 0 else ""
            is_trusted = is_settled(stamp)
            unlock = in_call or bool(known and not known.gap)
            state = self._contents.capture(self._path(name), share, unread=unread, unlock=unlock)
            if state and state.kind == "folder":  # It was replaced during the scan, and the next one will see that.
                continue
            if state and is_ignored:
                state = replace(state, note="ignored")
            self._update(name, stamp if is_trusted else distrusted(stamp), state, is_moved=is_moved)

    def _is_ignored(self, name: str, stamp: Stamp) -> bool:
        if (parent := self.tree.states.get(split(name)[0])) and parent.note:
            return parent.note == "ignored"
        return stamp[SIZE] > SMALL_FILE and self._rules.coverage.is_ignored_file(name)

    def _update(self, name: str, stamp: Stamp, state: State | None, *, is_moved: bool = False) -> None:
        before = self.tree.states.get(name)
        if kind_of(state) != "folder":
            for child in self.tree.children(name):
                self._update(child, (), None)
        if state != before:
            self._changes[name] = self._changes.get(name, Change(name, before, state))._replace(after=state)
            self._rules_changed |= name.endswith(".gitignore")
            self.has_new_exclusions |= bool(state and state.gap)
        if not (state and state.gap):
            self.made_by_agent.discard(name)
        elif self._earlier is not None and not (before and before.gap):
            origin = self._earlier.get(stamp[INODE])
            if state.kind != "file" and origin and origin[2] and origin[2].identity == state.identity:
                is_moved = True
            if not is_moved:
                self.made_by_agent.add(name)
        self.tree.set(name, stamp, state)

    def _should_stop(self) -> bool:
        return self._earlier is None and self._stop.is_set()

    def _path(self, name: str) -> str:
        return name if name.startswith("/") else f"{self._root}/{name}" if name else str(self._root)


def _is_noise(change: Change) -> bool:
    """Whether a change is only about a cache that every run makes, or about pygent's own data."""
    states = [state for state in (change.before, change.after) if state]
    is_cache = split(change.name)[1] in CACHES
    return all(state.kind == "excluded" and (is_cache or state.gap == "own") for state in states) or (
        change.name == ".pygent/sessions"
    )
