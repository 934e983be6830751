"""Looks after the commands that run in the background."""

import asyncio

from pygent.core.parts import Feature, Turn
from pygent.tools.shell import background_output, background_stop


class BackgroundCommands(Feature):
    """Loads the tools for background commands once there is one, and ends them all with the agent."""

    async def after_step(self, turn: Turn) -> None:
        """Some providers let a model call only the tools that the request describes."""
        if self.parts.workspace.background:
            for tool in (background_output, background_stop):
                if self.parts.tools.find(tool.name):
                    self.parts.tools.load(tool.name)

    async def close(self) -> None:
        """End whatever still runs."""
        await asyncio.gather(*(command.stop() for command in self.parts.workspace.background.values()))
