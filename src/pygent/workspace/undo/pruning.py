"""Keeps the undo store within its limits of age and size."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pygent.config.private import try_lock
from pygent.workspace.undo.git.pins import unpin
from pygent.workspace.undo.journal import CallRecord, Record
from pygent.workspace.undo.location import read_about
from pygent.workspace.undo.running import BASELINE, read_log
from pygent.workspace.undo.states import repository_of, stored_keys
from pygent.workspace.undo.store import UndoStore

CROWDED = 0.6  # The share of the limit from which pruning is due at once.
_DAY = 86400


def is_due(store: UndoStore) -> bool:
    """Whether the store was last pruned long ago, or never."""
    with suppress(OSError):
        return time.time() - (store.folder / "pruned").stat().st_mtime > min(_DAY, store.keep_seconds)
    return True


def prune(store: UndoStore) -> None:
    """Delete the oldest turns and all unreferenced content. This is skipped if the store is in use."""
    if not (lock := try_lock(store.folder / "use.lock")):
        return
    with lock:
        sizes = store.contents.inventory()
        needed = set[str]()
        for path in (store.folder / BASELINE, *(store.folder / "running").glob("*.jsonl")):
            log = read_log(path)
            needed |= stored_keys(state for _, _, state in log.rows.values())
            needed |= stored_keys(state for call in log.calls for state in call.named.values())
        records = store.journal.read()
        kept = _recent(store, records, sizes, needed)
        if len(kept) < len(records) or store.journal.damaged:
            store.journal.rewrite(kept)
        _unpin_dropped(store, records, kept)
        for key in sizes.keys() - needed:
            (store.contents.folder / key).unlink(missing_ok=True)
        store.contents.inventory()
        (store.folder / "pruned").touch(0o600)
    for other in store.folder.parent.parent.glob("*/undo*/"):
        if _is_abandoned(other, store.keep_seconds):
            shutil.rmtree(other, ignore_errors=True)


def _recent(store: UndoStore, records: list[Record], sizes: dict[str, int], needed: set[str]) -> list[Record]:
    """The newest whole turns that fit in half of the space left by the baseline. Adds their content to `needed`."""
    turns: dict[str, list[Record]] = {}
    for record in reversed(records):
        turns.setdefault(record.turn if isinstance(record, CallRecord) else record.id, []).append(record)
    room = (store.contents.max_total - sum(sizes.get(key, 0) for key in needed if ":" not in key)) / 2
    kept = set[str]()
    has_turn = False
    for turn in turns.values():
        more = stored_keys(state for record in turn for _, *states in record.changes for state in states) - needed
        room -= sum(sizes.get(key, 0) for key in more)
        if time.time() - turn[0].time > store.keep_seconds or (room < 0 and has_turn):
            break
        needed |= more
        kept |= {record.id for record in turn}
        has_turn |= isinstance(turn[0], CallRecord)
    return [record for record in records if record.id in kept]


def _unpin_dropped(store: UndoStore, records: Sequence[Record], kept: Sequence[Record]) -> None:
    folders = {repository_of(change.name) for record in records for change in record.changes} - {""}
    dropped = {record.id for record in records} - {record.id for record in kept}
    oldest = min([time.time() - store.keep_seconds, *(record.time for record in kept)])
    unpin([store.root / folder for folder in folders | {"."}], dropped, int(oldest))


def _is_abandoned(folder: Path, keep_seconds: float) -> bool:
    """Whether a store belongs to a project that was deleted or replaced long ago, and so would never be pruned."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        if time.time() - folder.stat().st_mtime > max(keep_seconds, 30 * _DAY):
            return folder.name != "undo" or not Path(read_about(folder)["root"]).exists()
    return False
