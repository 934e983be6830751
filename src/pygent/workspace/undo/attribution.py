"""Takes what other pygents, and an undo in another terminal, did during a call out of that call's changes."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.running import OpenCall, live_logs, open_calls
from pygent.workspace.undo.states import Change, is_path
from pygent.workspace.undo.store import UndoStore


def attribute(store: UndoStore, opened: OpenCall, changes: Iterable[Change], own_log: Path) -> CallRecord:
    """Return a call's record, with those of the changes that nobody else has claimed."""
    call = opened.call
    # Read the running calls first: one that ends meanwhile is then in the journal.
    running = [one for log in live_logs(store, own_log) for one in open_calls(log)] if opened.scanned else []
    records = [
        record
        for record in store.journal.since(opened.journal_end, call.time)
        if (record.turn != call.turn and not record.crashed if isinstance(record, CallRecord) else record.finished)
    ]
    claims = [(record.time, change) for record in records for change in record.changes]
    for one in running:
        claims += [(one.call.time, Change(n, old, store.look(n))) for n, old in one.named.items() if is_path(n)]
    claimed: dict[str, tuple[float, Change]] = {}
    for began, change in claims:
        began, first = claimed.get(change.name, (began, change))
        claimed[change.name] = began, first._replace(after=change.after)

    found = {change.name: change for change in changes}
    own = [change for name, change in found.items() if name not in claimed]
    for name, (began, theirs) in claimed.items():
        seen = found.get(name)
        if seen and began >= call.time:
            own.append(Change(name, seen.before, theirs.before))
        if opened.scanned and is_path(name):
            own.append(Change(name, theirs.after, store.look(name, theirs.after)))
        elif seen:
            own.append(Change(name, theirs.after, seen.after))
    commands = [one.call for one in running] + [record for record in records if isinstance(record, CallRecord)]
    return replace(
        call,
        changes=sorted((change for change in own if change.before != change.after), key=lambda change: change.name),
        overlapped=opened.scanned and any(one.is_command for one in commands),
    )
