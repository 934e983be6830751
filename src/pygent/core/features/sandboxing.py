"""Tells the user when `auto` mode has no sandbox, and the model when the sandbox may have blocked a command."""

import asyncio
import re
from dataclasses import replace

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.events import Notice
from pygent.tools.context import ToolResult

HINT = (
    "[This ran in a sandbox: it can write only in the project and a private temp folder; .git and .pygent are "
    "read-only (use the git tool); credentials are hidden{network}. If that is what stopped it, call shell with "
    "outside_sandbox=true, which asks the user.]"
)
_SIGNS = re.compile(
    r"read-only file|permission denied|not permitted|resource busy|unreachable|resolve host|name resolution"
    r"|name or service|(failed to|cannot) resolve"
    r"|dns error|connection refused|(failed to|could not|couldn't|cannot|unable to) (connect|fetch|access)"
    r"|getaddrinfo|enotfound|econnrefused|erofs|eacces|bwrap:|/\.(ssh|aws|gnupg|kube|docker|config)|\.sock\b"
    r"|/tmp/\S+ no such file|no such file or directory: ./tmp/|network (connectivity is|was) disabled"
)
_QUIET = 200  # A failure with less output than this, as from `curl -s`, does not show its cause.


class Sandboxing(Feature):
    """Reports the sandbox's status, and stops it when the agent closes."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._checked = False

    async def close(self) -> None:
        """Stop the sandbox."""
        await asyncio.to_thread(self.parts.gate.close)

    async def before_turn(self, turn: Turn) -> None:
        """Warn, once, if `auto` mode has no sandbox and will have to ask."""
        if self.parts.gate.mode == "auto" and not self._checked:
            self._checked = True
            if obstacle := await asyncio.to_thread(self.parts.gate.sandbox.start):
                self.parts.emit(Notice(f"In auto mode commands will need approval, because {obstacle}.", "warning"))

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Add a hint to a result that looks as if the sandbox caused the failure."""
        result = await call_next()
        if not action.context.confine:
            return result
        ending = result.text[-4000:].lower()
        quiet = action.tool.name == "shell" and len(ending) < _QUIET and not re.search("assert|timed out after", ending)
        failed = not result.ok and (quiet or _SIGNS.search(ending))
        if failed or "read-only file system" in ending or "network is unreachable" in ending:
            network = "" if self.parts.settings.sandbox.network else "; the only network is its own loopback"
            return replace(result, text=f"{result.text}\n{HINT.format(network=network)}")
        return result
