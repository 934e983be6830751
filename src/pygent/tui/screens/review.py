"""The screen of `/diff`: what the agent changed, for the session or by turn, with a way to revert one file."""

from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from pygent.errors import PygentError, explain
from pygent.messages import printable
from pygent.runtime import Agent
from pygent.tui.changed_files import FileDiffs
from pygent.tui.drawing.canvas import count
from pygent.tui.screens.file_review import FileReview, ReviewedFile
from pygent.workspace.undo.history import RecordedChange
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.review import for_review, letter


class Review(FileReview):
    """Lists files, git work and snapshots.

    Attributes:
        reports: The reports of the reverts so far.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "scope(-1)", "Earlier turn"),
        Binding("right", "scope(1)", "Later turn"),
        Binding("r", "revert", "Revert the file"),
    ]

    def __init__(self, agent: Agent, changes: list[RecordedChange]) -> None:
        super().__init__("↑↓ file · ←→ turn · PgUp PgDn scroll · r reverts it · Esc goes back")
        self._agent = agent
        self._changes = changes
        self._diffs = FileDiffs(agent.settings)
        self._scope = 0  # The session; from 1 on, a turn.
        self._shown: dict[str, list[RecordedChange]] = {}
        self.reports: list[Report] = []

    def on_mount(self) -> None:
        """Begin with the whole session."""
        self.action_scope(0)

    def action_scope(self, step: int) -> None:
        """Go to another turn, wrapping around to the whole session."""
        turns = list({change.call.turn: change.call for change in self._changes}.values())
        self._scope = (self._scope + step) % (len(turns) + 1)
        turn = turns[self._scope - 1] if self._scope else None
        self._shown = for_review([one for one in self._changes if not turn or one.call.turn == turn.turn])
        paths = sum(changes[0].change.of_path for changes in self._shown.values())
        title = f"Turn {self._scope} of {len(turns)}: {turn.title[:60]}" if turn else "The whole session"
        files = [ReviewedFile(letter(own), name, partial(self._diffs.diff, own)) for name, own in self._shown.items()]
        self.show_files(f"{title} · {count(paths, 'file')}", files, 0 if step else self._at)

    async def action_revert(self) -> None:
        """Revert the changes shown for this file."""
        if not self._list.blocks:
            return
        name = self._list.blocks[self._at].name
        try:
            report = await self._agent.revert(self._shown[name], f"the changes to {name}")
            self._changes = await self._agent.changes()
        except (PygentError, OSError) as error:
            self.notify(printable(explain(error)), severity="error", markup=False)
            return
        self.reports.append(report)
        self.notify(str(report), markup=False)
        self.action_scope(0)
