"""Crash safety for undo: the log that a running pygent keeps on disk, and recovery from that log."""

import json
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pygent.config.private import open_private, try_lock
from pygent.messages import Json
from pygent.session.models import new_id
from pygent.workspace.undo.git.describe import describe
from pygent.workspace.undo.git.pins import pin_recorded
from pygent.workspace.undo.git.scan import GitScanner
from pygent.workspace.undo.journal import CallRecord, dump_record, load_record
from pygent.workspace.undo.scan import Scanner
from pygent.workspace.undo.states import Change, State, dump_state, is_path, load_state
from pygent.workspace.undo.store import UndoStore
from pygent.workspace.undo.system import sync
from pygent.workspace.undo.tree import Row

BASELINE = "baseline.jsonl"
_ROWS_A_LINE = 500  # Keep lines short: parsing a long one blocks every other thread.
_BAD_LINE = (ValueError, TypeError, LookupError, AttributeError)


@dataclass
class OpenCall:
    """A running tool call.

    Attributes:
        call: Its record so far.
        named: The earlier state of the paths or snapshots that it names.
        scanned: Whether the whole project is compared when it ends.
        journal_end: Where the journal ended when it began.
    """

    call: CallRecord
    named: dict[str, State | None]
    scanned: bool
    journal_end: tuple[int, int] = (0, 0)

    def changes(self, store: UndoStore, found: list[Change]) -> list[Change]:
        """Return the changes that the scan found, together with those of the named paths."""
        changes = {change.name: change for change in found}
        for name, after in store.look_at_all(dict.fromkeys(self.named)).items():
            changes[name] = Change(name, self.named[name], after)
        return [change for _, change in sorted(changes.items()) if change.before != change.after]


@dataclass
class LogContent:
    """The last state recorded in a `RunningLog`."""

    rows: dict[str, Row] = field(default_factory=dict)
    calls: list[OpenCall] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


class RunningLog:
    """The baseline and running calls of one process. The file stays locked while the process is alive."""

    def __init__(self, store: UndoStore) -> None:
        self._store = store
        self.path = store.folder / "running" / f"{os.getpid()}-{new_id()}.jsonl"
        temporary = self.path.with_suffix(".new")  # Lock it before other processes can find it.
        self._file = try_lock(temporary) or open_private(temporary)
        temporary.rename(self.path)
        sync(self.path.parent)
        self._has_rows = False

    def save_rows(self, rows: Iterable[Row]) -> None:
        """Append changed rows to the baseline."""
        waiting = list(rows)
        for start in range(0, len(waiting), _ROWS_A_LINE):
            some = waiting[start : start + _ROWS_A_LINE]
            stored = [[name, stamp, dump_state(state)] for name, stamp, state in some]
            self._write({"rows": stored, "added": self._store.added})
            self._has_rows = True

    def save_calls(self, calls: Iterable[OpenCall]) -> None:
        """Record which calls are running now."""
        stored = [
            [dump_record(one.call), {name: dump_state(state) for name, state in one.named.items()}, one.scanned]
            for one in calls
        ]
        self._write({"calls": stored})

    def sync(self) -> None:
        """Wait until the log, and the content that it refers to, are on the disk."""
        self._store.contents.sync()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """Close the log after a normal exit."""
        if not self._file.closed:
            with self._file:
                _retire(self._store, self.path, has_rows=self._has_rows)

    def abandon(self) -> None:
        """Leave the log as a crash would, so that its open calls are recovered once that is possible."""
        self._file.close()

    def _write(self, line: Json) -> None:
        if self._file.closed:
            raise OSError(0, "Its store failed during this call")
        self._store.append(self._file, json.dumps(line).encode())


def read_log(path: Path) -> LogContent:
    """Read a log or the baseline.

    If rows were lost, existing files would look new, so the log's calls are then treated as not scanned.
    """
    content = LogContent()
    whole = True
    torn = False
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in filter(bytes.strip, file):
            whole &= not torn  # A truncated last line is harmless: no call that needed it had started.
            try:
                _apply(json.loads(line), content)
            except _BAD_LINE:
                torn = True
    for call in content.calls:
        call.scanned &= whole
    return content


def live_logs(store: UndoStore, own: Path) -> Iterator[Path]:
    """Yield the logs of the other pygents that are running in this project."""
    for path in (store.folder / "running").glob("*.jsonl"):
        if path != own and path.exists():
            if lock := try_lock(path):
                lock.close()
            else:
                yield path


def open_calls(path: Path) -> list[OpenCall]:
    """Return the calls that another pygent is running, without reading its whole log."""
    content = LogContent()
    with (
        suppress(OSError, *_BAD_LINE),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log,
    ):
        log.seek(log.rfind(b'\n{"calls"', 0, log.rfind(b"\n")) + 1)
        _apply(json.loads(log.readline()), content)
    return content.calls


def record_call(store: UndoStore, call: CallRecord) -> CallRecord:
    """Add a call to the journal if it changed anything, and keep git from collecting what its undo needs."""
    if call.changes:
        call = replace(call, texts=describe(store.root, store.contents, call.changes))
        store.journal.add(call)
        pin_recorded(store.root, store.contents, call.id, call.changes)
    return call


def recover_crashed_calls(store: UndoStore) -> None:
    """Add the changes of crashed processes to the journal. The store must be `in_use`."""
    for path in (store.folder / "running").glob("*.jsonl"):
        if not (lock := try_lock(path)):
            continue
        with lock:
            log = read_log(path)
            recorded = {record.id for record in store.journal.read()} if log.calls else set()
            calls = [one for one in log.calls if one.call.id not in recorded]
            store.remove_temporary_files(name for one in calls for name in one.named)
            found = _scan_since(store, log) if any(one.scanned for one in calls) else []
            for one in sorted(calls, key=lambda one: not one.scanned):
                record_call(store, replace(one.call, changes=one.changes(store, found), crashed=True))
                found = []
            _retire(store, path, has_rows=bool(log.rows))


def _scan_since(store: UndoStore, log: LogContent) -> list[Change]:
    rows = log.rows.values()
    files = Scanner(store.root, log.added, store.contents, (row for row in rows if is_path(row[0])))
    git = GitScanner(store.root, log.added, store.contents, (row for row in rows if not is_path(row[0])))
    return files.scan(in_call=True) + git.scan(files.tree.repositories)


def _retire(store: UndoStore, path: Path, *, has_rows: bool) -> None:
    """Keep a log's rows as the baseline, so that the next process need not read every file again."""
    with suppress(FileNotFoundError):
        if has_rows:
            path.replace(store.folder / BASELINE)
        else:
            path.unlink()


def _apply(line: Json, content: LogContent) -> None:
    for name, stamp, state in line.get("rows", ()):
        if state:
            content.rows[name] = name, tuple(stamp), load_state(state)
        else:
            content.rows.pop(name, None)
    content.added = line.get("added", content.added)
    if "calls" in line:
        content.calls = [
            OpenCall(call, {name: load_state(state) for name, state in named.items()}, scanned)
            for stored, named, scanned in line["calls"]
            if isinstance(call := load_record(stored), CallRecord)
        ]
