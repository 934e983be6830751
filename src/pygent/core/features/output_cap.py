"""The one place where a tool's output is capped."""

import asyncio
from dataclasses import replace

from pygent.core.parts import Feature, Turn
from pygent.messages import ToolCall
from pygent.tools.context import ToolResult
from pygent.workspace.spill import shorten

MAX_DIFF = 1_000_000  # For the copy in the session. An approval shows the whole diff.


class OutputCap(Feature):
    """Keeps the start and end of a long result, and saves all of it to a file. It must run after redaction."""

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Cut out the middle of a long result, and say where the full text is."""
        if (excess := len(result.diff) - MAX_DIFF) > 0:
            result = replace(result, diff=f"{result.diff[:MAX_DIFF]}\n[{excess:,} more characters.]\n")
        if len(result.text) <= self.parts.output_limit:
            return result
        return replace(
            result,
            text=await asyncio.to_thread(shorten, result.text, self.parts.output_limit, self.parts.workspace.root),
        )
