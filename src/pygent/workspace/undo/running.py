"""Crash safety for undo: the log that a running pygent keeps on disk, and recovery from that log."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pygent.config.private import append_line, open_private, try_lock
from pygent.messages import Json
from pygent.session.models import new_id
from pygent.workspace.git_head import read_head
from pygent.workspace.undo.journal import CallRecord, dump_record, load_record
from pygent.workspace.undo.scan import Row, Scanner
from pygent.workspace.undo.states import Change, State, dump_state, load_state
from pygent.workspace.undo.store import UndoStore

BASELINE = "baseline.jsonl"
_ROWS_A_LINE = 500  # Keep lines short: parsing a long one blocks every other thread.


@dataclass
class OpenCall:
    """A running tool call: its record so far, the earlier state of the paths it names, and whether it is scanned."""

    call: CallRecord
    named: dict[str, State | None]
    scanned: bool

    def finish(self, store: UndoStore, found: list[Change]) -> CallRecord:
        """Return the complete record, with the changes that the scan found."""
        changes = {change.name: change for change in found}
        for name, before in self.named.items():
            changes[name] = Change(name, before, store.look(name))
        moved = self.call.head and self.call.head != read_head(store.root)
        real = [change for _, change in sorted(changes.items()) if change.before != change.after]
        return replace(self.call, changes=real, head=self.call.head if moved else None)


@dataclass
class Snapshot:
    """The last state recorded in a `RunningLog`."""

    rows: dict[str, Row] = field(default_factory=dict)
    calls: list[OpenCall] = field(default_factory=list)


class RunningLog:
    """The baseline and running calls of one process. The file stays locked while the process is alive."""

    def __init__(self, store: UndoStore) -> None:
        self._store = store
        self._path = store.folder / "running" / f"{new_id()}.jsonl"
        temporary = self._path.with_suffix(".new")  # Lock it before other processes can find it.
        self._file = try_lock(temporary) or open_private(temporary)
        temporary.rename(self._path)
        self._has_rows = False

    def save_rows(self, rows: Iterable[Row]) -> None:
        """Append changed rows to the baseline."""
        waiting = list(rows)
        for start in range(0, len(waiting), _ROWS_A_LINE):
            some = waiting[start : start + _ROWS_A_LINE]
            self._write({"rows": [[name, stamp, dump_state(state)] for name, stamp, state in some]})
            self._has_rows = True

    def save_calls(self, calls: Iterable[OpenCall]) -> None:
        """Record which calls are running now."""
        stored = [
            [dump_record(one.call), {name: dump_state(state) for name, state in one.named.items()}, one.scanned]
            for one in calls
        ]
        self._write({"calls": stored})

    def close(self) -> None:
        """Close the log after a normal exit."""
        with self._file:
            _retire(self._store, self._path, has_rows=self._has_rows)

    def _write(self, line: Json) -> None:
        append_line(self._file, json.dumps(line).encode())


def read_snapshot(path: Path) -> Snapshot:
    """Read a log or the baseline.

    If rows were lost, existing files would look new, so the log's calls are then treated as not scanned.
    """
    snapshot = Snapshot()
    whole = True
    torn = False
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in filter(bytes.strip, file):
            whole &= not torn  # A truncated last line is harmless: no call that needed it had started.
            try:
                _apply(json.loads(line), snapshot)
            except (ValueError, TypeError, LookupError, AttributeError):
                torn = True
    for call in snapshot.calls:
        call.scanned &= whole
    return snapshot


def recover_crashed_calls(store: UndoStore) -> None:
    """Add the changes of crashed processes to the journal. The store must be `in_use`."""
    for path in (store.folder / "running").glob("*.jsonl"):
        if not (lock := try_lock(path)):
            continue
        with lock:
            snapshot = read_snapshot(path)
            recorded = {record.id for record in store.journal.read()} if snapshot.calls else set()
            calls = [one for one in snapshot.calls if one.call.id not in recorded]
            store.remove_temporary_files(name for one in calls for name in one.named)
            found = []
            if any(one.scanned for one in calls):
                scanner = Scanner(store.root, store.contents)
                scanner.load(snapshot.rows.values())
                found = scanner.scan(in_call=True)
            for one in calls:
                call = one.finish(store, found)
                found = []
                if call.changes or call.head:
                    store.journal.add(replace(call, crashed=True))
            _retire(store, path, has_rows=bool(snapshot.rows))


def _retire(store: UndoStore, path: Path, *, has_rows: bool) -> None:
    """Keep a log's rows as the baseline, so that the next process need not read every file again."""
    with suppress(FileNotFoundError):
        if has_rows:
            path.replace(store.folder / BASELINE)
        else:
            path.unlink()


def _apply(line: Json, snapshot: Snapshot) -> None:
    for name, stamp, state in line.get("rows", ()):
        if state:
            snapshot.rows[name] = name, tuple(stamp), load_state(state)
        else:
            snapshot.rows.pop(name, None)
    if "calls" in line:
        snapshot.calls = [
            OpenCall(call, {name: load_state(state) for name, state in named.items()}, scanned)
            for stored, named, scanned in line["calls"]
            if isinstance(call := load_record(stored), CallRecord)
        ]
