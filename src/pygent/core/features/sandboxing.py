"""Tells the user when `auto` mode has no sandbox, and tells the model what the sandbox is and what it has denied."""

import asyncio
import sys
from dataclasses import replace

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.errors import ToolError
from pygent.events import Notice
from pygent.tools.context import ToolResult

PROMPT = (
    "Commands run in a sandbox, without approval. They can write only in the project and /tmp, and cannot see the "
    "user's credentials. {git} {network} A note in the result explains a denial; do not work around it."
)
_GIT = "Commit with the git tool." if sys.platform == "darwin" else "git works, but its config and hooks are read-only."
_NETWORK = "Installs work: the user is asked about each new host. The user can open servers that you start."


class Sandboxing(Feature):
    """Reports the sandbox's status, and stops it when the agent closes."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._checked = False

    async def close(self) -> None:
        """Stop the sandbox."""
        await asyncio.to_thread(self.parts.gate.close)

    def prompt(self) -> str:
        """Describe the sandbox, in `auto` mode."""
        gate = self.parts.gate
        if gate.mode != "auto" or not gate.sandbox.is_working("writable"):
            return ""
        network = "The network is open." if self.parts.settings.sandbox.network else _NETWORK
        return PROMPT.format(git=_GIT, network=network)

    async def before_turn(self, turn: Turn) -> None:
        """Warn, once, if `auto` mode has no sandbox and will have to ask."""
        self.parts.gate.sandbox.refresh()
        if self.parts.gate.mode == "auto" and not self._checked:
            self._checked = True
            if obstacle := await asyncio.to_thread(self.parts.gate.sandbox.start):
                self.parts.emit(Notice(f"In auto mode commands will need approval, because {obstacle}.", "warning"))

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Add the sandbox's notes to the result."""
        try:
            result = await call_next()
        except ToolError as error:
            if notes := _take_notes(action):
                raise ToolError(f"{error}\n{notes}") from error
            raise
        notes = _take_notes(action)
        return replace(result, text=f"{result.text.rstrip()}\n{notes}") if notes else result


def _take_notes(action: Action) -> str:
    return "\n".join(note for monitor in action.monitors for note in monitor.take_notes())
