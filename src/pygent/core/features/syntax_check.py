"""Tells the model of a syntax error in the result of the edit that made it."""

import asyncio
from dataclasses import replace

from pygent.core.action import Action
from pygent.core.parts import CallNext, Feature, Turn
from pygent.tools.context import ToolResult


class SyntaxCheck(Feature):
    """The edit stands, since it may be the first of several that belong together."""

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Parse what a call wrote."""
        result = await call_next()
        if not (result.ok and action.proposal):
            return result
        from pygent.context.code.syntax import new_error

        errors = {}
        for change in action.proposal.changes:
            if error := await asyncio.to_thread(new_error, change.name, change.before, change.after):
                errors[change.name] = error
        return replace(result, text="\n".join([result.text, *errors.values()]), files_with_syntax_errors=tuple(errors))
