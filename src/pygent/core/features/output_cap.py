"""The one place where a tool's output is capped."""

import asyncio
from dataclasses import replace

from pygent.core.parts import Feature, Turn
from pygent.messages import ToolCall
from pygent.tools.context import ToolResult
from pygent.workspace.paths import MAX_OUTPUT
from pygent.workspace.spill import shorten

SMALLEST_WINDOW = 8000
MAX_DIFF = 1_000_000  # Of the copy that the session keeps. An approval shows the whole diff.


class OutputCap(Feature):
    """Keeps the head and tail of a long result, and the whole in a file. It must come after any masking."""

    @property
    def limit(self) -> int:
        """The most characters of one result: about an eighth of the window, at four characters a token."""
        window = self.parts.provider.context_window
        return min(max(window, SMALLEST_WINDOW) // 2, MAX_OUTPUT) if window else MAX_OUTPUT

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Tell the tools, so that those that can page do so and need no cut."""
        self.parts.workspace.output_limit = self.limit
        return call

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Cut out the middle, and say where it is."""
        if (excess := len(result.diff) - MAX_DIFF) > 0:
            result = replace(result, diff=f"{result.diff[:MAX_DIFF]}\n[{excess:,} more characters.]\n")
        if len(result.text) <= self.limit:
            return result
        return replace(
            result, text=await asyncio.to_thread(shorten, result.text, self.limit, self.parts.workspace.root)
        )
