"""What becomes of a line that the user sends: a slash command, a command of their own, or a message."""

import asyncio
from contextlib import nullcontext
from typing import TYPE_CHECKING

from pygent.errors import UsageError, did_you_mean
from pygent.messages import UserMessage
from pygent.tui.input.attachments import attach
from pygent.tui.widgets.composer import Composer

if TYPE_CHECKING:
    from pygent.tui.app import PygentApp

OWN_COMMANDS = "own commands"


class Submissions:
    """Keeps them in order: a message waits for the one before, and for a command that may not run during a turn."""

    def __init__(self, app: "PygentApp") -> None:
        self._app = app
        self._in_order = asyncio.Lock()

    async def take(self, typed: Composer.Submitted) -> None:
        """Act on one. A message that cannot be sent goes back to the input."""
        # Here, since they would hold up the first paint.
        from pygent.extensions.mcp.feature import MCP
        from pygent.extensions.slash import split_command

        app = self._app
        app.main.action_jump(to_start=False)
        if named := split_command(typed.text):
            if await app.attempt(app.agent.parts.feature(MCP).await_prompts(named[0])):
                await self.run_command(*named)
        elif typed.text.startswith("!") and (line := typed.text[1:].strip()):
            from pygent.tui.input.own_command import run_own_command

            app.run_worker(run_own_command(line, app.agent.parts.settings, app.presenter), group=OWN_COMMANDS)
        elif not await app.attempt(self._send(typed)):
            app.composer.put(typed.draft)

    async def run_command(self, name: str, text: str = "") -> None:
        """Run a slash command."""
        app = self._app
        if not (row := app.commands().get(name)):
            app.say(f"There is no /{name}.{did_you_mean(name, app.commands())}", "warning")
            return
        async with nullcontext() if row.during_turn else self._in_order:
            if app.agent.busy and not row.during_turn:
                app.say(f"/{name} must wait for the turn to end. Esc interrupts it.", "warning")
            else:
                await app.attempt(row.handler(app, text))
        app.show_status()

    async def _send(self, typed: Composer.Submitted) -> None:
        from pygent.config.secrets import mask

        async with self._in_order:
            parts = self._app.agent.parts
            files, images = await asyncio.to_thread(attach, typed.mentions, parts.workspace)
            if images := typed.images + images:
                await parts.provider.prepare()
                if not parts.provider.takes_images:
                    raise UsageError(f"{parts.provider.model} cannot look at images. Take it out, or use /model.")
            self._app.send(UserMessage(typed.text + mask(files, parts.settings), tuple(images)))
