"""Acts on what the user sends: a slash command, a shell command of their own, or a message."""

import asyncio
from contextlib import nullcontext

from pygent.core.attachments import Attachment
from pygent.errors import explain
from pygent.runtime import Agent
from pygent.slash import table
from pygent.slash.command import SlashCommand
from pygent.tui.app_ui import AppUI
from pygent.tui.base_app import USER_SHELL_WORKERS
from pygent.tui.commands import APP_COMMANDS
from pygent.tui.input.user_shell import run_user_shell
from pygent.tui.widgets.composer import Composer


class Submissions:
    """Keeps submissions in order: a message waits for the one before, and for a command that cannot run in a turn."""

    def __init__(self, agent: Agent, ui: AppUI) -> None:
        self._agent = agent
        self._ui = ui
        self._in_order = asyncio.Lock()

    def commands(self) -> dict[str, SlashCommand]:
        """All slash commands, by name."""
        return table.commands(self._agent, APP_COMMANDS)

    async def take(self, typed: Composer.Submitted) -> None:
        """Act on one submission. A message that cannot be sent goes back to the input."""
        agent = self._agent
        app = self._ui.app
        if typed.text.startswith("!") and (line := typed.text[1:].strip()):
            app.run_worker(run_user_shell(line, agent.settings, app.presenter), group=USER_SHELL_WORKERS)
            return
        name, _ = table.split_command(typed.text) or ("", "")
        row = self.commands().get(name)
        async with nullcontext() if row and row.during_turn else self._in_order:
            try:
                await self._submit(typed, show_progress=bool(row and row.is_slow and not agent.busy))
            except Exception as error:  # A failure here must not end the user's session.
                self._ui.notify(explain(error), "error")
                if not name:
                    app.composer.put(typed.draft)

    async def _submit(self, typed: Composer.Submitted, *, show_progress: bool) -> None:
        progress = self._ui.app.presenter.progress
        attachments = [*(Attachment("", image) for image in typed.images), *map(Attachment, typed.mentions)]
        if show_progress:
            progress.start()
        try:
            start = await table.submit(self._agent, self._ui, typed.text, attachments, APP_COMMANDS)
        finally:
            if show_progress:
                progress.stop()
        if start:
            self._agent.send(start.message)
