"""Undo and redo: finds the recorded changes that are still applied, and reverts some of them."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from pygent.config.settings import Settings
from pygent.workspace.git_head import read_head, way_back
from pygent.workspace.undo.journal import CallRecord, Record, UndoRecord
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.restore import Plan, Step, carry_out, plan_reversal
from pygent.workspace.undo.running import recover_crashed_calls
from pygent.workspace.undo.states import Change
from pygent.workspace.undo.store import UndoStore


class RecordedChange(NamedTuple):
    """One path's change in one call."""

    call: CallRecord
    change: Change


class History:
    """One project's undo history. Its methods block, and each reads the journal again."""

    def __init__(self, settings: Settings) -> None:
        self.store = UndoStore(settings)

    def applied_changes(self, entries: Container[str]) -> list[RecordedChange]:
        """The changes made at these session entries that have not been undone, oldest first."""
        with self.store.restoring():
            return [recorded for recorded in _applied_changes(self._read()) if recorded.call.entry in entries]

    def preview(self, changes: Sequence[RecordedChange]) -> Plan:
        """What `revert` would do."""
        with self.store.in_use():
            return plan_reversal(self.store, _steps(changes))

    def revert(self, changes: Sequence[RecordedChange], title: str) -> Report:
        """Reverse some changes, as one step that can be redone."""
        with self.store.restoring():
            return self._revert(self._read(), changes, title, force=False)

    def undo(self, session: str = "", *, force: bool = False) -> Report:
        """Undo the latest turn that changed files: this session's if it has one, otherwise any session's.

        With `force`, paths are restored even if they changed since. If the last undo kept some paths, `force` applies
        to those.
        """
        with self.store.restoring():
            records = self._read()
            last = records[-1] if records else None
            if isinstance(last, UndoRecord) and not last.finished:
                return self._finish(last)
            if force and isinstance(last, UndoRecord) and last.kept and not last.redoes:
                left = {*last.kept, *(str(folder) for name in last.kept for folder in PurePath(name).parents)}
                kept = {(call, name) for call, names in last.taken.items() for name in left.intersection(names)}
                changes = [
                    recorded
                    for recorded in _recorded_changes(records)
                    if (recorded.call.id, recorded.change.name) in kept
                ]
                return self._revert(records, changes, last.title, force=True)
            if not (changes := _applied_changes(records)):
                return Report("Nothing to undo.", notes=self._damage())
            latest = ([recorded for recorded in changes if recorded.call.session == session] or changes)[-1].call
            changes = [recorded for recorded in changes if recorded.call.turn == latest.turn]
            return self._revert(records, changes, f'"{latest.title}"', force=force)

    def redo(self, *, force: bool = False) -> Report:
        """Reverse the latest undo. Once the agent has changed files again, that takes `force`."""
        with self.store.restoring():
            records = self._read()
            if records and isinstance(records[-1], UndoRecord) and records[-1].redoes and not records[-1].finished:
                return self._finish(records[-1])
            if not (undos := _undos(records)):
                return Report("Nothing to redo.", notes=self._damage())
            undo = undos[-1]
            later = records[records.index(undos[-1]) :]
            if not force and _recorded_changes(later):
                hint = f"The agent has changed files since {undo.title} was undone. With --force, it is redone anyway."
                return Report("Nothing to redo.", notes=[hint])
            plan = plan_reversal(self.store, map(Step, undo.changes))
            overwritten = {name: before for name, before, _ in undo.changes if before and before.kind == "file"}
            for name in plan.kept.keys() & overwritten.keys():
                plan.kept[name] += (
                    f"; what the undo overwrote is {self.store.contents.folder / overwritten[name].content}"
                )
            return self._restore(UndoRecord(undo.title, undo.id, entries=undo.entries), plan)

    def _read(self) -> list[Record]:
        recover_crashed_calls(self.store)
        return self.store.journal.read()

    def _revert(self, records: list[Record], changes: Sequence[RecordedChange], title: str, *, force: bool) -> Report:
        undo = UndoRecord(title, entries=sorted({recorded.call.entry for recorded in changes}))
        for call, change in changes:
            undo.taken.setdefault(call.id, []).append(change.name)
        report = self._restore(undo, plan_reversal(self.store, _steps(changes), force=force))
        since = min((recorded.call.time for recorded in changes), default=0)
        turns = {recorded.call.turn for recorded in changes}
        now = read_head(self.store.root)
        calls = [one for one in records if isinstance(one, CallRecord) and (one.turn in turns or one.time > since)]
        if (head := next((call.head for call in calls if call.head), None)) and now and head != now:
            report.notes.append(
                f"The agent moved git HEAD, and undo does not change git. To restore it, run: {way_back(head, now)}"
            )
        return report

    def _finish(self, record: UndoRecord) -> Report:
        """Finish an undo or redo that was interrupted."""
        self.store.remove_temporary_files(change.name for change in record.changes)
        steps = [Step(Change(name, after, before)) for name, before, after in record.changes]
        report = self._restore(record, plan_reversal(self.store, steps))
        report.notes.append("That finished the operation that was interrupted last time.")
        return report

    def _restore(self, record: UndoRecord, plan: Plan) -> Report:
        pending = {change.name for change in plan.changes}
        earlier = [change for change in record.changes if change.name not in pending]
        self.store.journal.add(replace(record, changes=[*earlier, *plan.changes]))
        carry_out(self.store, plan)
        kept = sorted({*plan.kept, *plan.failed})
        self.store.journal.add(replace(record, changes=[*earlier, *plan.changes], kept=kept, finished=True))
        notes = self._damage()
        if plan.kept and not record.redoes:
            notes.append("Undo with --force restores the kept paths too, and redo reverses that.")
        if plan.failed and not record.redoes:
            notes.append(
                "Undo with --force tries the failed paths again. Without it, undo continues with the previous turn."
            )
        verb = "Redid" if record.redoes else "Undid"
        return Report(f"{verb} {record.title}{', in part' if kept or plan.uncovered else ''}.", plan, notes)

    def _damage(self) -> list[str]:
        count = self.store.journal.damaged
        return (
            [f"{count} damaged line{'s' if count > 1 else ''} of the undo journal had to be skipped."] if count else []
        )


def _recorded_changes(records: Sequence[Record]) -> list[RecordedChange]:
    return [RecordedChange(call, change) for call in records if isinstance(call, CallRecord) for change in call.changes]


def _steps(changes: Sequence[RecordedChange]) -> list[Step]:
    return [Step(change, not call.crashed) for call, change in changes]


def _undos(records: Sequence[Record]) -> list[UndoRecord]:
    """The undos that have not been redone."""
    restorations = [record for record in records if isinstance(record, UndoRecord)]
    redone = {record.redoes for record in restorations}
    return [record for record in restorations if not record.redoes and record.id not in redone]


def _applied_changes(records: Sequence[Record]) -> list[RecordedChange]:
    taken = {(call, name) for undo in _undos(records) for call, names in undo.taken.items() for name in names}
    return [
        recorded for recorded in _recorded_changes(records) if (recorded.call.id, recorded.change.name) not in taken
    ]
