"""Finds what changed in a project since the last scan, reading only the files whose metadata changed."""

import os
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from pygent.config.folders import state_folder
from pygent.errors import PygentError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.ignored import CACHES, IgnoredFolders
from pygent.workspace.undo.states import Change, State, kind_of

MAX_PATHS = 200_000
BASELINE_SHARE = 0.75  # The baseline's share of the store's size limit. The rest is for the agent's changes.

Stamp = tuple[int, ...]  # A file's metadata. Empty if it cannot be trusted, so that the next scan reads the file.
Row = tuple[str, Stamp, State | None]
# Compare ctime too: "cp -p" preserves both size and mtime.
_stamp = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")


class Scanner:
    """The last seen state of every covered path.

    Attributes:
        unsaved: The rows that changed since the caller last cleared this.
        stop: Set it to make a scan between calls end early.
    """

    def __init__(self, root: Path, contents: Contents) -> None:
        self._root = root
        self._contents = contents
        self._stamps: dict[str, dict[str, Stamp]] = {}  # By folder, so that one comparison checks a whole folder.
        self._subfolders: dict[str, set[str]] = {}
        self._states: dict[str, State] = {}
        self._left_out: dict[str, Stamp] = {}
        self._rules: IgnoredFolders | None = None
        self._rules_changed = True
        self._has_baseline = False
        self._made_in_calls: set[str] = set()  # Folders.
        self._own = (".pygent/sessions", os.path.relpath(state_folder().resolve(), root))
        self.unsaved: dict[str, Row] = {}
        self.stop = threading.Event()

    def load(self, rows: Iterable[Row]) -> None:
        """Load the rows of an earlier scan."""
        for row in rows:
            self._set(*row)

    def scan(self, *, in_call: bool) -> list[Change]:
        """Scan the project and return what changed.

        During a call, a folder stays covered or excluded whatever happens to the ignore files. Otherwise files that
        were merely no longer ignored would count as new, and undo would delete them. After the baseline, a new ignore
        rule excludes only folders that a call created, so that the agent cannot remove the user's work from undo by
        ignoring it.

        Raises:
            PygentError: Between calls, the project has too many paths.
        """
        self._in_call = in_call
        self._changes = list[Change]()
        self._moved = {stamp[2:4] for stamp in self._left_out.values()} if in_call else set()
        self._walk(recheck_rules=False)
        if self._rules_changed and not in_call:
            self._rules = None
            self._rules_changed = False
            self._walk(recheck_rules=True)
            self._has_baseline = True
        return [change for change in self._changes if not self._is_noise(change)]

    def _walk(self, *, recheck_rules: bool) -> None:
        waiting = [""]
        while waiting and (self._in_call or not self.stop.is_set()):
            folder = waiting.pop()
            try:
                found = _list(f"{self._root}/{folder}")
            except FileNotFoundError:
                found = {}
            except OSError:
                if folder and not self._in_call:
                    self._update(folder, (), State("ignored"))
                continue
            if recheck_rules or found != self._stamps.get(folder):
                self._compare(folder, found, recheck_rules=recheck_rules)
            waiting.extend(self._subfolders.get(folder, ()))

    def _compare(self, folder: str, found: dict[str, Stamp], *, recheck_rules: bool) -> None:
        known = self._stamps.get(folder, {})
        prefix = f"{folder}/" if folder else ""
        for leaf in known.keys() - found.keys():
            self._update(prefix + leaf, (), None)
        for leaf, stamp in found.items():
            if stamp == known.get(leaf) and not (recheck_rules and stat.S_ISDIR(stamp[0])):
                continue
            if not self._in_call and self.stop.is_set():
                return
            if not self._in_call and len(self._states) > MAX_PATHS:
                raise PygentError(f"The project has more than {MAX_PATHS:,} files outside ignored folders.")
            self._look_at(prefix + leaf, stamp, recheck_rules=recheck_rules)

    def _look_at(self, name: str, stamp: Stamp, *, recheck_rules: bool) -> None:
        state: State | None
        if name.rpartition("/")[2] == ".git" or (
            stat.S_ISDIR(stamp[0]) and self._leaves_out(name, stamp, recheck_rules)
        ):
            state = State("ignored", str(stamp[2]))
        else:
            # A second write within the same tick of the file system's clock would not change the stamp.
            tick = 20_000_000 if stamp[4] % 1_000_000_000 else 2_000_000_000
            settled = stat.S_ISDIR(stamp[0]) or abs(time.time_ns() - stamp[4]) > tick
            state = self._contents.capture(f"{self._root}/{name}", 1.0 if self._in_call else BASELINE_SHARE)
            stamp = stamp if settled else ()
        self._update(name, stamp, state)

    def _leaves_out(self, name: str, stamp: Stamp, recheck_rules: bool) -> bool:
        kind = kind_of(self._states.get(name))
        if kind == "folder" and (not recheck_rules or (self._has_baseline and name not in self._made_in_calls)):
            return False
        if kind == "ignored" and self._in_call:
            return True
        if self._in_call:
            self._made_in_calls.add(name)
        self._rules = self._rules or IgnoredFolders(self._root)
        return name in self._own or stamp[2:4] in self._moved or name in self._rules

    def _update(self, name: str, stamp: Stamp, state: State | None) -> None:
        before = self._states.get(name)
        if kind_of(state) != "folder":
            for leaf in list(self._stamps.get(name, ())):
                self._update(f"{name}/{leaf}", (), None)
        if state != before:
            self._changes.append(Change(name, before, state))
            self._rules_changed |= name.endswith(".gitignore")
        self._set(name, stamp, state)

    def _set(self, name: str, stamp: Stamp, state: State | None) -> None:
        folder, _, leaf = name.rpartition("/")
        stamps = self._stamps.setdefault(folder, {})
        subfolders = self._subfolders.setdefault(folder, set())
        subfolders.discard(name)
        self._left_out.pop(name, None)
        self.unsaved[name] = name, stamp, state
        if state is None:
            stamps.pop(leaf, None)
            self._states.pop(name, None)
            return
        stamps[leaf] = stamp
        self._states[name] = state
        if state.kind == "folder":
            subfolders.add(name)
        elif state.kind == "ignored":
            self._left_out[name] = stamp

    def _is_noise(self, change: Change) -> bool:
        name = change.name
        kinds = {kind_of(change.before), kind_of(change.after)}
        if kinds <= {"", "ignored"} and (name in self._own or name.rpartition("/")[2] in CACHES):
            return True
        return change.before == State("ignored") and kinds == {"ignored"}  # Still unreadable.


def _list(folder: str) -> dict[str, Stamp]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)  # So that each stat resolves one name, not a path.
    try:
        with os.scandir(descriptor) as listing:
            entries = list(listing)
        try:
            return {entry.name: _stamp(entry.stat(follow_symlinks=False)) for entry in entries}
        except FileNotFoundError:
            found = {}
            for entry in entries:
                with suppress(FileNotFoundError):
                    found[entry.name] = _stamp(entry.stat(follow_symlinks=False))
            return found
    finally:
        os.close(descriptor)
