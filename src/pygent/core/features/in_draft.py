"""What an agent does when its process works in a draft."""

import asyncio

from pygent.config.folders import REAL_PROJECTS
from pygent.core.parts import AgentContext, Feature, Turn
from pygent.errors import ToolError
from pygent.events import Notice, Result
from pygent.messages import ToolCall, ToolRisk
from pygent.session.models import opening_words
from pygent.tools.base import tool
from pygent.workspace.current_draft import CurrentDraft, wait_for_draft

NOTE = (
    "You work in a draft: a private copy of the project, which the user reviews and applies. update_draft merges in "
    "what has changed in the project since. Large dependency folders are mount points: empty them, never remove them."
)


class InDraft(Feature):
    """Holds calls back until the copy is in place, offers `update_draft`, and keeps the draft's record current."""

    def __init__(self, parts: AgentContext, current: CurrentDraft) -> None:
        super().__init__(parts)
        self._current = current
        self._reporting: asyncio.Task[None] | None = None

    @tool(risk=ToolRisk.MEDIUM)
    async def update_draft(self) -> str:
        """Merge the project's later changes into this draft. Then resolve the conflicts that it lists."""
        from pygent.workspace.drafts.operations import update

        return await asyncio.to_thread(update, self._current.draft, REAL_PROJECTS[self.parts.settings.root])

    async def start(self) -> None:
        """Pass on the copy's notices when it is done."""
        self._reporting = asyncio.create_task(self._report())

    def prompt(self) -> str:
        """Tell the model where it works."""
        return NOTE

    async def before_turn(self, turn: Turn) -> None:
        """Name the draft in the result, and in the list of drafts by its first task."""
        draft = self._current.draft
        turn.draft = draft.name
        draft.record.task = draft.record.task or next((opening_words(message, 60) for message in self.parts.inbox), "")

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Wait for the copy."""
        await wait_for_draft()
        return call

    async def after_step(self, turn: Turn) -> None:
        """Fail the turn if the copy could not be made."""
        await wait_for_draft()

    async def after_turn(self, turn: Turn) -> None:
        """Store the verdict, unless the turn leaves the earlier one as it was."""
        draft = self._current.draft
        if self._current.copied.done() and draft.record.is_complete:
            if turn.files_changed or turn.checks != "not_run":
                draft.record.verdict = Result(turn.status, "", "", checks=turn.checks, notes=turn.notes).verdict
            draft.save()

    async def _report(self) -> None:
        try:
            await wait_for_draft()
        except ToolError as error:
            self.parts.emit(Notice(str(error), "error"))
        else:
            for text in self._current.copied.result():
                self.parts.emit(Notice(text, "warning"))
