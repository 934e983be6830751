"""The report of an undo or a redo."""

from dataclasses import dataclass, field
from pathlib import PurePath

from pygent.messages import printable
from pygent.workspace.undo.restore import Plan

LONGEST_LIST = 30
_DID = ("restored", "removed", "kept", "failed")
_WOULD = ("restore", "remove", "keep", "cannot restore")


@dataclass
class Report:
    """What was restored, what was kept and what was never covered."""

    headline: str
    plan: Plan = field(default_factory=Plan)
    notes: list[str] = field(default_factory=list)
    is_preview: bool = False

    @property
    def complete(self) -> bool:
        """Whether every path was restored: none was kept, failed or was never covered."""
        return not (self.plan.kept or self.plan.failed or self.plan.uncovered)

    def __str__(self) -> str:
        return "\n".join(printable(line).replace("\n", "\\n") for line in [self.headline, *self._rows(), *self.notes])

    def _rows(self) -> list[str]:
        """The report's rows. The list of restored paths is capped, but every other path is listed."""
        plan = self.plan
        implied = {str(folder) for change in plan.changes for folder in PurePath(change.name).parents}
        done = [change for change in plan.changes if not (change.of_folder and change.name in implied)]
        restored, removed, kept, failed = _WOULD if self.is_preview else _DID
        rows = [(restored if change.after else removed, change.shown) for change in done[:LONGEST_LIST]]
        if len(done) > LONGEST_LIST:
            rows.append(("", f"and {len(done) - LONGEST_LIST:,} more"))
        for label, reasons in ((kept, plan.kept), (failed, plan.failed), ("not covered", plan.uncovered)):
            rows += [(label, f"{name} ({reason})") for name, reason in reasons.items()]
        width = max((len(label) for label, _ in rows), default=0)
        return [f"  {label:{width}}  {text}" for label, text in rows]
