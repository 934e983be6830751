"""Manages the commands that run in the background."""

import asyncio

from pygent.core.parts import Feature


class BackgroundCommands(Feature):
    """Stops the background commands when the agent closes."""

    async def close(self) -> None:
        """Stop the commands that are still running."""
        await asyncio.gather(*(command.stop() for command in self.parts.workspace.background.values()))
