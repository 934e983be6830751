"""Records tool calls: saves the state before a call, and writes what it changed to the journal afterwards."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pygent.config.folders import is_too_broad
from pygent.errors import PygentError
from pygent.workspace.git_head import read_head
from pygent.workspace.undo import pruning
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.running import BASELINE, OpenCall, RunningLog, read_snapshot, recover_crashed_calls
from pygent.workspace.undo.scan import Row, Scanner
from pygent.workspace.undo.store import UndoStore


class Recorder:
    """One agent's recorder. Its methods block, and may be called from several threads.

    Attributes:
        blind: Why the project cannot be scanned, if it cannot. Paths that calls name are recorded all the same.
    """

    def __init__(self, store: UndoStore) -> None:
        self._store = store
        self._scanner = Scanner(store.root, store.contents)
        self._open: dict[str, OpenCall] = {}
        self._scan_lock = threading.RLock()
        self._calls_lock = threading.Lock()
        self._has_baseline = False
        self._prune_above = store.contents.max_total * pruning.CROWDED
        self.blind = f"{store.root} is not a project." if is_too_broad(store.root) else ""
        with store.in_use():
            recover_crashed_calls(store)
        self._log = RunningLog(store)

    def make_baseline(self) -> None:
        """Snapshot the project, once. The first call that needs a scan does this if it was not done earlier."""
        with self._scan_lock:
            if self._has_baseline:
                return
            if pruning.is_due(self._store):
                pruning.prune(self._store)
            with self._store.in_use():
                self._scanner.load(self._earlier_rows())
                self._scan_between_calls()
            self._has_baseline = True

    def begin(self, call: CallRecord, paths: Iterable[Path], *, scan: bool) -> OpenCall:
        """Store the before state of some paths and, with `scan`, of the whole project."""
        self._make_room()
        if not (scan or self._is_scanning()):
            with self._store.in_use():
                return self._open_call(call, paths, scanned=False)
        with self._scan_lock:
            self.make_baseline()
            with self._store.in_use():
                if not self._is_scanning():  # Otherwise what changed belongs to the call that is under way.
                    self._scan_between_calls()
                return self._open_call(replace(call, head=read_head(self._store.root)), paths, scanned=not self.blind)

    def end(self, opened: OpenCall) -> CallRecord:
        """Record what a call changed."""
        try:
            if not opened.scanned:
                with self._store.in_use():
                    return self._record(opened.finish(self._store, []))
            with self._scan_lock, self._store.in_use():
                call = self._record(opened.finish(self._store, self._scanner.scan(in_call=True)))
                self._save_rows()  # Only now: until the journal has the call, the old rows are its before state.
                return call
        finally:
            with self._calls_lock:
                del self._open[opened.call.id]
                self._log.save_calls(self._open.values())

    def close(self) -> None:
        """Stop any snapshot in progress, and save what there is of it for the next pygent."""
        self._scanner.stop.set()
        with self._scan_lock, self._store.in_use():
            self._has_baseline = True
            self._log.close()

    def _open_call(self, call: CallRecord, paths: Iterable[Path], *, scanned: bool) -> OpenCall:
        names = [self._name(step) for path in paths for step in (path, *(p for p in path.parents if not p.exists()))]
        opened = OpenCall(call, {name: self._store.look(name) for name in names}, scanned)
        with self._calls_lock:
            self._log.save_calls([*self._open.values(), opened])
            self._open[call.id] = opened
        return opened

    def _record(self, call: CallRecord) -> CallRecord:
        if call.changes or call.head:
            self._store.journal.add(call)
        return call

    def _is_scanning(self) -> bool:
        with self._calls_lock:
            return any(opened.scanned for opened in self._open.values())

    def _scan_between_calls(self) -> None:
        if not self.blind:
            try:
                self._scanner.scan(in_call=False)
            except PygentError as error:
                self.blind = str(error)
            self._save_rows()

    def _save_rows(self) -> None:
        self._log.save_rows(self._scanner.unsaved.values())
        self._scanner.unsaved.clear()

    def _earlier_rows(self) -> Iterator[Row]:
        """The previous baseline, without the files whose content is not fully stored. Those are read again."""
        sizes = self._store.contents.inventory()
        for name, stamp, state in read_snapshot(self._store.folder / BASELINE).rows.values():
            is_file = state and state.kind == "file" and stamp[1:2] == (sizes.get(state.content),)
            if is_file or (state and state.kind in ("folder", "link")):
                yield name, stamp, state

    def _make_room(self) -> None:
        contents = self._store.contents
        if contents.size > self._prune_above:
            pruning.prune(self._store)
            self._prune_above = max(contents.max_total * pruning.CROWDED, (contents.size * 3 + contents.max_total) / 4)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._store.root) if path.is_relative_to(self._store.root) else path)
