"""The one place where a tool's output is capped."""

from dataclasses import replace

from pygent.core.parts import Feature, Turn
from pygent.messages import ToolCall
from pygent.tools.context import ToolResult

MAX_CHARACTERS = 30_000


class OutputCap(Feature):
    """Keeps the head and tail of a long result."""

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Cut out the middle, and say so."""
        text, half = result.text, MAX_CHARACTERS // 2
        if len(text) <= MAX_CHARACTERS:
            return result
        return replace(result, text=f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out.]\n{text[-half:]}")
