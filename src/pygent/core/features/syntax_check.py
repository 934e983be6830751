"""Reports a syntax error to the model in the result of the edit that caused it."""

import asyncio
from dataclasses import replace

from pygent.core.action import Action
from pygent.core.parts import CallNext, Feature, Turn
from pygent.tools.context import ToolResult


class SyntaxCheck(Feature):
    """Checks the syntax of edited files. The edit is kept, since it may be the first of several related ones."""

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Parse the files that a call wrote."""
        result = await call_next()
        if not (result.ok and action.proposal):
            return result
        from pygent.context.code.syntax import new_error

        errors = {}
        for change in action.proposal.changes:
            if error := await asyncio.to_thread(new_error, change.name, change.before, change.after):
                errors[change.name] = error
        return replace(result, text="\n".join([result.text, *errors.values()]), files_with_syntax_errors=tuple(errors))
