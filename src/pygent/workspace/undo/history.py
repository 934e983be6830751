"""Undo and redo: finds the recorded changes that are still applied, and reverts some of them."""

from collections.abc import Collection, Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from pygent.config.settings import Settings
from pygent.messages import some_of
from pygent.workspace.undo.journal import CallRecord, Record, UndoRecord
from pygent.workspace.undo.plan import UNSURE, Plan
from pygent.workspace.undo.planning import COMMITTED, plan_reversal
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.restore import carry_out
from pygent.workspace.undo.running import recover_crashed_calls
from pygent.workspace.undo.states import STASH, Change, Step, is_path, kind_of, lineage, repository_of
from pygent.workspace.undo.store import UndoStore

NAMES_IN_NOTE = 5


class RecordedChange(NamedTuple):
    """One change in one call."""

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
            # A stash entry may be the only place for the user's changes until its call's files are back.
            chosen = {(call.id, change.name) for call, change in changes}
            applied = _applied_changes(self._read())
            partial = {call.id for call, change in applied if change.of_path and (call.id, change.name) not in chosen}
            safe = [one for one in changes if not (one.call.id in partial and one.change.name.endswith(f"//{STASH}"))]
            report = self._revert(safe, title, force=False) if safe else Report(f"Undid nothing of {title}.")
            if len(safe) < len(changes):
                report.notes.append("The stash stays as it is until the files that changed with it are reverted.")
            return report

    def undo(self, session: str = "", *, force: bool = False) -> Report:
        """Undo the latest turn that changed anything: this session's if it has one, otherwise any session's.

        With `force`, paths are restored even if they changed since. If the last undo kept some paths, `force` applies
        to those.
        """
        with self.store.restoring():
            records = self._read()
            last = records[-1] if records else None
            if isinstance(last, UndoRecord) and not last.finished:
                return self._finish(last)
            if force and isinstance(last, UndoRecord) and last.kept and not last.redoes:
                kept = {(call, name) for call, names in last.taken.items() for name in _related(names, set(last.kept))}
                changes = [
                    recorded
                    for recorded in _recorded_changes(records)
                    if (recorded.call.id, recorded.change.name) in kept
                ]
                return self._revert(changes, last.title, force=True)
            if not (changes := _applied_changes(records)):
                return Report("Nothing to undo.", notes=self._damage())
            latest = ([recorded for recorded in changes if recorded.call.session == session] or changes)[-1].call
            changes = [recorded for recorded in changes if recorded.call.turn == latest.turn]
            return self._revert(changes, f'"{latest.title}"', force=force)

    def redo(self, *, force: bool = False) -> Report:
        """Reverse the latest undo. Once the agent has changed files again, that takes `force`."""
        with self.store.restoring():
            records = self._read()
            if records and isinstance(last := records[-1], UndoRecord) and last.redoes:
                if not last.finished:
                    return self._finish(last)
                if last.retry:
                    failed = [change for one in records if one.id == last.redoes for change in one.changes]
                    plan = plan_reversal(self.store, (Step(change) for change in failed if change.name in last.retry))
                    again = UndoRecord(last.title, last.redoes, entries=last.entries)
                    return self._restore(again, plan, may_retry=not force)
            if not (undos := _undos(records)):
                return Report("Nothing to redo.", notes=self._damage())
            undo = undos[-1]
            later = records[records.index(undos[-1]) :]
            if not force and _recorded_changes(later):
                hint = f"The agent has made changes since {undo.title} was undone. With --force, it is redone anyway."
                return Report("Nothing to redo.", notes=[hint])
            plan = plan_reversal(self.store, map(Step, undo.changes))
            overwritten = {
                name: before for name, before, _ in undo.changes if before and before.kind in ("file", "snapshot")
            }
            for name in plan.kept.keys() & overwritten.keys():
                plan.kept[name] += (
                    f"; what the undo overwrote is {self.store.contents.folder / overwritten[name].content}"
                )
            return self._restore(UndoRecord(undo.title, undo.id, entries=undo.entries), plan, may_retry=not force)

    def _read(self) -> list[Record]:
        recover_crashed_calls(self.store)
        return self.store.journal.read()

    def _revert(self, changes: Sequence[RecordedChange], title: str, *, force: bool) -> Report:
        undo = UndoRecord(title, entries=sorted({recorded.call.entry for recorded in changes}))
        for call, change in changes:
            undo.taken.setdefault(call.id, []).append(change.name)
        report = self._restore(undo, plan_reversal(self.store, _steps(changes), force=force), may_retry=not force)
        if any(recorded.call.overlapped for recorded in changes):
            report.notes.append("Another pygent ran a command at the same time, so some of these changes may be its.")
        return report

    def _finish(self, record: UndoRecord) -> Report:
        """Finish an undo or redo that was interrupted."""
        self.store.remove_temporary_files(change.name for change in record.changes)
        steps = [Step(Change(name, after, before)) for name, before, after in record.changes]
        report = self._restore(record, plan_reversal(self.store, steps), may_retry=True)
        report.notes.append("That finished the operation that was interrupted last time.")
        return report

    def _restore(self, record: UndoRecord, plan: Plan, *, may_retry: bool) -> Report:
        def with_plan() -> list[Change]:
            changes = {change.name: change for change in record.changes}
            for name, before, after in plan.changes:
                changes[name] = Change(name, changes[name].before if name in changes else before, after)
            return list(changes.values())

        planned = [change.name for change in plan.changes]
        self.store.journal.add(replace(record, changes=with_plan()))
        carry_out(self.store, plan, record.id)
        kept = sorted({*plan.kept, *plan.failed})
        names = {name for names in record.taken.values() for name in names} | {*plan.failed, *planned}
        retry = sorted(_related(names, plan.failed)) if may_retry else []
        self.store.journal.add(replace(record, changes=with_plan(), kept=kept, retry=retry, finished=True))
        verb = "Redid" if record.redoes else "Undid"
        if (kept or plan.uncovered) and not with_plan():
            headline = f"{verb} nothing of {record.title}."
        else:
            headline = f"{verb} {record.title}{', in part' if kept or plan.uncovered else ''}."
        notes = self._damage() + ([] if record.redoes else _advice(plan))
        if retry:
            operation = "redo" if record.redoes else "undo"
            notes.append(f"The next {operation} tries what failed again. With --force, it gives up what still fails.")
        return Report(headline, plan, notes)

    def _damage(self) -> list[str]:
        count = self.store.journal.damaged
        return (
            [f"{count} damaged line{'s' if count > 1 else ''} of the undo journal had to be skipped."] if count else []
        )


def _advice(plan: Plan) -> list[str]:
    notes = []
    replaced = [change for change in (*plan.writes, *plan.others) if kind_of(change.before) in ("file", "snapshot")]
    if names := [change.shown for change in replaced if change.name in plan.in_command]:
        notes.append(
            f"{some_of(names, NAMES_IN_NOTE)} changed while a command ran. "
            "If you saved a change of your own meanwhile, redo brings it back."
        )
    forceable = {reason for name, reason in plan.kept.items() if not repository_of(name) or name.endswith(STASH)}
    if forceable == {COMMITTED}:
        notes.append("Or undo with --force, which restores the kept files as uncommitted changes.")
    elif forceable or UNSURE in plan.kept.values():
        notes.append("Undo with --force restores the kept paths too, and redo reverses that.")
    return notes


def _related(names: Collection[str], chosen: Collection[str]) -> set[str]:
    """Return the names that are chosen, hold a chosen one, lie in one, or share its repository."""
    folders = {folder for name in chosen if is_path(name) for folder in lineage(name)}
    repositories = set(map(repository_of, chosen)) - {""}
    return {
        name
        for name in names
        if name in folders or repository_of(name) in repositories or any(step in chosen for step in lineage(name))
    }


def _recorded_changes(records: Sequence[Record]) -> list[RecordedChange]:
    return [RecordedChange(call, change) for call in records if isinstance(call, CallRecord) for change in call.changes]


def _steps(changes: Sequence[RecordedChange]) -> list[Step]:
    return [
        Step(change, not call.crashed, call.is_command or kind_of(change.before) == "snapshot")
        for call, change in changes
    ]


def _undos(records: Sequence[Record]) -> list[UndoRecord]:
    """The undos that have not been redone."""
    restorations = [record for record in records if isinstance(record, UndoRecord)]
    redone = {record.redoes for record in restorations}
    return [record for record in restorations if not record.redoes and record.id not in redone]


def _applied_changes(records: Sequence[Record]) -> list[RecordedChange]:
    taken = {
        (call, name)
        for undo in _undos(records)
        for call, names in undo.taken.items()
        for name in set(names).difference(undo.retry)
    }
    return [
        recorded for recorded in _recorded_changes(records) if (recorded.call.id, recorded.change.name) not in taken
    ]
