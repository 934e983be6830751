"""Records which version of each file the model has seen, so that a user's edit is noticed after a resume too."""

from pathlib import Path

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.session.models import Entry

RECORD = "known"


class KnownFiles(Feature):
    """Stores the changes to `Workspace.known` as session records, so that a rewind restores it too."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._branch: list[Entry] | None = None
        self._stored: dict[Path, set[str]] = {}

    async def before_turn(self, turn: Turn) -> None:
        """Load the records, if this is another session or it was rewound."""
        workspace = self.parts.workspace
        branch = self.parts.session.branch
        if branch is not self._branch:
            latest = {name: known for entry in branch if entry.type == RECORD for name, known in entry.data.items()}
            self._branch = branch
            self._stored = {
                workspace.root / name: set(map(str, known))
                for name, known in latest.items()
                if known and isinstance(known, list)
            }
            workspace.known = dict(self._stored)

    async def after_step(self, turn: Turn) -> None:
        """Record what changed in this step."""
        workspace = self.parts.workspace
        if workspace.known != self._stored:
            known = dict(workspace.known)
            changed = (path for path in known | self._stored if known.get(path) != self._stored.get(path))
            self.parts.session.record(RECORD, {workspace.name(path): sorted(known.get(path, ())) for path in changed})
            self._stored = known

    async def after_turn(self, turn: Turn) -> None:
        """Record a step that was interrupted."""
        await self.after_step(turn)
