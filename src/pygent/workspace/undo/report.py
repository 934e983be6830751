"""The report of an undo or a redo."""

from dataclasses import dataclass, field

from pygent.messages import printable
from pygent.workspace.undo.git.describe import SHORT
from pygent.workspace.undo.plan import Plan
from pygent.workspace.undo.states import Change, display_name, lineage

LONGEST_LIST = 30
_DID = ("renamed", "restored", "removed", "kept", "failed")
_WOULD = ("rename", "restore", "remove", "keep", "cannot restore")


@dataclass
class Report:
    """What was restored, what was kept and what was never covered."""

    headline: str
    plan: Plan = field(default_factory=Plan)
    notes: list[str] = field(default_factory=list)
    is_preview: bool = False

    @property
    def complete(self) -> bool:
        """Whether everything was restored: nothing was kept, failed or was never covered."""
        return not (self.plan.kept or self.plan.failed or self.plan.uncovered)

    def __str__(self) -> str:
        lines = [self.headline, *self._rows(), *self.plan.notes, *self.notes]
        return "\n".join(printable(line).replace("\n", "\\n") for line in lines)

    def _rows(self) -> list[str]:
        """The report's rows. The lists of what was restored are capped, but everything else is listed."""
        plan = self.plan
        renamed, restored, removed, kept, failed = _WOULD if self.is_preview else _DID
        names = [*(change.name for change in plan.writes), *(move.destination for move in plan.moves)]
        implied = {folder for name in names for folder in lineage(name.rpartition("/")[0])}
        writes = [change for change in plan.writes if not (change.of_folder and change.name in implied)]
        others = [change for change in plan.others if change.name not in plan.failed]
        rows = _capped([(renamed, f"{a}{'/' * is_dir} to {b}{'/' * is_dir}") for a, b, is_dir, _ in plan.moves])
        for changes in (writes, others):
            rows += _capped([(removed if _is_removal(one) else restored, _with_target(one)) for one in changes])
        for label, reasons in ((kept, plan.kept), (failed, plan.failed), ("not covered", plan.uncovered)):
            rows += [(label, f"{display_name(name)} ({reason})") for name, reason in reasons.items()]
        width = max((len(label) for label, _ in rows), default=0)
        return [f"  {label:{width}}  {text}" for label, text in rows]


def _is_removal(change: Change) -> bool:
    return not change.after and not (change.before and change.before.kind == "stash")


def _with_target(change: Change) -> str:
    is_ref = change.after and change.after.kind == "ref"
    return f"{change.shown} (at {change.after.content[:SHORT]})" if change.after and is_ref else change.shown


def _capped(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    more = [("", f"and {len(rows) - LONGEST_LIST:,} more")] if len(rows) > LONGEST_LIST else []
    return rows[:LONGEST_LIST] + more
