"""Records tool calls: saves the state before a call, and writes what it changed to the journal afterwards."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from pygent.config.folders import is_too_broad
from pygent.session.models import new_id
from pygent.workspace.undo import pruning
from pygent.workspace.undo.attribution import attribute
from pygent.workspace.undo.git.scan import GitScanner
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.protection import REASONS, paths_to_protect
from pygent.workspace.undo.running import (
    BASELINE,
    OpenCall,
    RunningLog,
    live_logs,
    read_log,
    record_call,
    recover_crashed_calls,
)
from pygent.workspace.undo.scan import Scanner, TooManyPathsError
from pygent.workspace.undo.states import SNAPSHOTS, State, is_path, lineage
from pygent.workspace.undo.store import UndoStore
from pygent.workspace.undo.tree import Row

WATCH_FROM = 2000  # A project with fewer paths is scanned in full, which takes a few milliseconds.

P = ParamSpec("P")
T = TypeVar("T")


def _abandons_on_error(method: Callable[Concatenate["Recorder", P], T]) -> Callable[Concatenate["Recorder", P], T]:
    """After an error, such as a full disk, the log may be behind the scanner. Recovery handles that as a crash."""

    @wraps(method)
    def guarded(recorder: "Recorder", /, *args: P.args, **options: P.kwargs) -> T:
        try:
            return method(recorder, *args, **options)
        except BaseException:
            recorder.abandon()
            raise

    return guarded


class Recorder:
    """One agent's recorder. Its methods block, and may be called from several threads.

    Attributes:
        blind: Why the project cannot be scanned, if it cannot. Paths that calls name are recorded all the same.
        uncovered: The paths that undo could not bring back when the latest command began, each with the reason.
    """

    def __init__(self, store: UndoStore) -> None:
        self.store = store
        self._scanner: Scanner | None = None
        self._git = GitScanner(store.root, store.added, store.contents)
        self._open: dict[str, OpenCall] = {}
        self._scan_lock = threading.RLock()
        self._calls_lock = threading.Lock()
        self._stop = threading.Event()
        self._needs_full_scan = False
        self._gaps: dict[str, str] = {}
        self._prune_above = store.contents.max_total * pruning.CROWDED
        self.blind = f"{store.root} is not a project." if is_too_broad(store.root) else ""
        self.uncovered: dict[Path, str] = {}
        with store.in_use():
            recover_crashed_calls(store)
        self._log = RunningLog(store)

    @property
    def is_intact(self) -> bool:
        """Whether it can still record: nothing has failed, and its store has not been deleted."""
        return not self._stop.is_set() and self._log.path.exists() and self.store.contents.folder.exists()

    def other_pygents(self) -> list[str]:
        """The process ids of the other pygents that are running in this project."""
        ids = {log.stem.partition("-")[0] for log in live_logs(self.store, self._log.path)}
        return sorted(ids - {str(os.getpid())})

    def make_baseline(self) -> Scanner:
        """Save the project, once. The first call that needs a scan does this if it was not done earlier."""
        with self._scan_lock:
            if not self._scanner:
                store = self.store
                if pruning.is_due(store) and not self._stop.is_set():
                    pruning.prune(store)
                with store.in_use():
                    self._scanner = Scanner(store.root, store.added, store.contents, self._earlier_rows(), self._stop)
                    self._scan_between_calls(self._scanner)
                    if len(self._scanner.tree.states) >= WATCH_FROM and not (self.blind or self._stop.is_set()):
                        self._scanner.watch()
                        self._scan_between_calls(self._scanner)
                    if not self._stop.is_set():
                        self._log.sync()
            return self._scanner

    def begin_turn(self) -> bool:
        """Have the next scan look for what the kernel did not report. Returns whether `catch_up` is worth calling."""
        self._needs_full_scan = bool(self._scanner and self._scanner.is_watching)
        return self._needs_full_scan

    @_abandons_on_error
    def catch_up(self) -> None:
        """Make the scan that the turn's first command would otherwise wait for."""
        with self._scan_lock, self.store.in_use():
            if self._scanner and self._needs_full_scan and not self._is_scanning():
                self._scan_between_calls(self._scanner)

    @_abandons_on_error
    def begin(self, call: CallRecord, paths: Iterable[Path], *, scan: bool) -> OpenCall:
        """Store the before state of some paths and, with `scan`, of the whole project."""
        steps = [step for path in paths for step in (path, *(folder for folder in path.parents if not folder.exists()))]
        names = dict.fromkeys(map(self.store.name, steps))
        if not (scan or self._is_scanning()):
            with self.store.in_use():
                return self._open_call(call, self.store.look_at_all(names), scanned=False)
        with self._scan_lock:
            scanner = self.make_baseline()
            self._make_room(scanner)
            with self.store.scanning():
                if not self._is_scanning():  # Otherwise what changed belongs to the call that is under way.
                    self._scan_between_calls(scanner)
                    self._find_uncovered(scanner)
                call = replace(call, is_command=not self.blind)
                return self._open_call(call, self.store.look_at_all(names), scanned=not self.blind)

    def begin_snapshots(self, call: CallRecord, names: Iterable[str]) -> tuple[OpenCall | None, dict[str, str]]:
        """Save some declared snapshots, as a call that stays open. Returns it, and why each of the others failed."""
        with self.store.in_use():
            states = {name: self.store.snapshots.save(name) for name in names}
            saved: dict[str, State | None] = {name: state for name, state in states.items() if not state.gap}
            opened = self._open_call(replace(call, id=new_id()), saved, scanned=False) if saved else None
        return opened, {name.removeprefix(SNAPSHOTS): state.note for name, state in states.items() if state.gap}

    @_abandons_on_error
    def end(self, opened: OpenCall) -> CallRecord:
        """Record what a call changed."""
        store = self.store
        if opened.scanned and (scanner := self._scanner):
            with self._scan_lock, store.scanning():
                found = scanner.scan(in_call=True) + self._git.scan(scanner.tree.repositories)
                call = record_call(store, attribute(store, opened, opened.changes(store, found), self._log.path))
                self._save_rows(scanner)  # Only now: until the journal has the call, the old rows are its before state.
                store.claim()
        else:
            with store.in_use():
                call = record_call(store, attribute(store, opened, opened.changes(store, []), self._log.path))
        with self._calls_lock:
            del self._open[opened.call.id]
            self._log.save_calls(self._open.values())
        return call

    @_abandons_on_error
    def end_turn(self, call: CallRecord) -> CallRecord:
        """Record, as `call`, what the turn's commands changed without an event from the kernel."""
        if self._scanner and self._scanner.is_watching and not (self.blind or self._is_scanning()):
            with self._scan_lock, self.store.scanning():
                changes = self._scanner.scan_for_unreported()
                call = record_call(self.store, replace(call, id=new_id(), changes=changes, is_command=True))
                self._save_rows(self._scanner)
        return call

    def close(self) -> None:
        """Stop any scan in progress, and save what there is of it for the next pygent."""
        self._stop.set()
        with self._scan_lock:
            try:
                with self.store.in_use():
                    if not self._open:
                        self._log.close()
            finally:
                self.abandon()

    def abandon(self) -> None:
        """Stop as a crash would. Whoever next opens the store records the open calls."""
        self._stop.set()
        with self._scan_lock:
            self._log.abandon()
            if self._scanner:
                self._scanner.close()

    def _open_call(self, call: CallRecord, named: dict[str, State | None], *, scanned: bool) -> OpenCall:
        opened = OpenCall(call, named, scanned, self.store.journal.end())
        self.store.fill_reserve()
        with self._calls_lock:
            self._log.save_calls([*self._open.values(), opened])
            self._log.sync()
            self._open[call.id] = opened
        return opened

    def _is_scanning(self) -> bool:
        with self._calls_lock:
            return any(opened.scanned for opened in self._open.values())

    def _scan_between_calls(self, scanner: Scanner) -> None:
        if self.blind:
            return
        full, self._needs_full_scan = self._needs_full_scan, False
        try:
            scanner.scan(in_call=False, full=full)
            if not self._stop.is_set():
                self._git.scan(scanner.tree.repositories)
            if (self._git.has_new_index or scanner.has_new_exclusions) and not self._stop.is_set():
                scanner.cover_tracked(self._git.tracked_under)
                self._git.scan(scanner.tree.repositories)  # That can bring a submodule into view.
                self._git.has_new_index = False
        except TooManyPathsError as error:
            self.blind = str(error)
            self.uncovered = {Path(folder): REASONS["crowded"] for folder in (str(self.store.root), *self.store.added)}
        self._save_rows(scanner)

    def _find_uncovered(self, scanner: Scanner) -> None:
        gaps = {name: gap for name, gap in scanner.tree.gaps.items() if gap in REASONS}
        gaps = {name: gap for name, gap in gaps.items() if name not in scanner.made_by_agent}
        if (gaps != self._gaps or len(gaps) < len(self.uncovered)) and not self.blind:
            self._gaps = gaps
            self.uncovered = paths_to_protect(self.store.root, gaps)

    def _save_rows(self, scanner: Scanner) -> None:
        for unsaved in (scanner.tree.unsaved, self._git.unsaved):
            self._log.save_rows(unsaved.values())
            unsaved.clear()

    def _earlier_rows(self) -> Iterator[Row]:
        """The previous baseline, without the files whose content is not fully stored. Those are read again."""
        if self.blind or self._stop.is_set():
            return
        sizes = self.store.contents.inventory()
        added = set(self.store.added)
        for name, stamp, state in read_log(self.store.folder / BASELINE).rows.values():
            if not (state and is_path(name)) or (name[0] == "/" and added.isdisjoint(lineage(name))):
                continue
            is_stored = state.kind == "file" and not state.gap and stamp[1:2] == (sizes.get(state.content),)
            if is_stored or state.kind in ("folder", "link"):
                yield name, stamp, state

    def _make_room(self, scanner: Scanner) -> None:
        contents = self.store.contents
        if contents.size > self._prune_above:
            pruning.prune(self.store)
            self._prune_above = max(contents.max_total * pruning.CROWDED, (contents.size * 3 + contents.max_total) / 4)
            scanner.retry([name for name, gap in scanner.tree.gaps.items() if gap == "overflow"])
