"""Redacts secrets from the tool results that the model, the session and the log receive."""

import json
from dataclasses import replace

from pygent.config.secrets import MASK, redact
from pygent.core.parts import Feature, Turn
from pygent.errors import ToolError
from pygent.messages import ToolCall
from pygent.tools.context import ToolResult


class Redaction(Feature):
    """Redacts secrets in results, and refuses calls that would write a placeholder back."""

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Reject a call that could replace a real value with its placeholder."""
        tool = self.parts.tools.find(call.name)
        if tool and (found := MASK.search(json.dumps(call.arguments))) and not tool.only_reads(call.arguments):
            raise ToolError(
                f"{found[0]} stands for a value that you were not shown, and is not the real text. Nothing was done. "
                "Use edit_file on the text around it, and leave that value out of old_string and new_string."
            )
        return call

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Redact the text and the diff."""
        settings = self.parts.settings
        return replace(result, text=redact(result.text, settings), diff=result.diff and redact(result.diff, settings))
