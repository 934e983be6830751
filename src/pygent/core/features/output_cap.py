"""The one place where a tool's output is capped."""

import asyncio
from dataclasses import replace

from pygent.core.parts import Feature, Turn
from pygent.messages import ToolCall
from pygent.tools.context import ToolResult
from pygent.workspace.spill import shorten

MAX_DIFF = 1_000_000  # Of the copy that the session keeps. An approval shows the whole diff.


class OutputCap(Feature):
    """Keeps the head and tail of a long result, and the whole in a file. It must come after any masking."""

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Cut out the middle, and say where it is."""
        if (excess := len(result.diff) - MAX_DIFF) > 0:
            result = replace(result, diff=f"{result.diff[:MAX_DIFF]}\n[{excess:,} more characters.]\n")
        if len(result.text) <= self.parts.output_limit:
            return result
        return replace(
            result,
            text=await asyncio.to_thread(shorten, result.text, self.parts.output_limit, self.parts.workspace.root),
        )
