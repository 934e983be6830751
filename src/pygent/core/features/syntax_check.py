"""Tells the model of a syntax error in the result of the edit that made it."""

import asyncio
from dataclasses import replace

from pygent.core.action import Action
from pygent.core.parts import Feature, Proceed, Turn
from pygent.tools.context import ToolResult


class SyntaxCheck(Feature):
    """The edit stands, since it may be the first of several that belong together."""

    async def around_call(self, turn: Turn, action: Action, proceed: Proceed) -> ToolResult:
        """Parse what a call wrote."""
        result = await proceed()
        if not (result.ok and action.proposal):
            return result
        from pygent.context.code.syntax import new_error

        changes = action.proposal.changes
        errors = await asyncio.to_thread(lambda: [new_error(c.name, c.before, c.after) for c in changes])
        return replace(result, text="\n".join([result.text, *filter(None, errors)]))
