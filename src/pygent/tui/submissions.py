"""Acts on what the user sends: a slash command, a shell command of their own, an answer, or a message."""

import asyncio
import re
from contextlib import nullcontext
from typing import Any

from pygent.core.attachments import Attachment, find_mention
from pygent.errors import explain
from pygent.messages import UserMessage
from pygent.runtime import Agent
from pygent.slash import table
from pygent.slash.command import SlashCommand
from pygent.tui.app_ui import AppUI
from pygent.tui.approval.prompt import Prompt
from pygent.tui.approval.request import NO
from pygent.tui.base_app import USER_SHELL_WORKERS
from pygent.tui.commands import APP_COMMANDS
from pygent.tui.input.user_shell import run_user_shell
from pygent.tui.widgets.composer import Composer

_LOOKS_LIKE_A_PATH = re.compile(r"/|\.\w")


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
        if typed.text.startswith("!") and typed.text.strip("! "):
            self._run_shell(typed.text)
            return
        name, _ = table.split_command(typed.text) or ("", "")
        row = self.commands().get(name)
        app = self._ui.app
        prompt = None if row else app.main.approval.seen_prompt
        async with nullcontext() if prompt or (row and row.during_turn) else self._in_order:
            try:
                if prompt:
                    await self._answer(prompt, typed)
                else:
                    await self._submit(typed, show_progress=bool(row and row.is_slow and not self._agent.busy))
            except Exception as error:  # A failure here must not end the user's session.
                self._ui.notify(explain(error), "error")
                if not name:
                    app.composer.put(typed.as_typed)

    def _run_shell(self, text: str) -> None:
        app = self._ui.app
        is_private = text.startswith("!!")
        line = text[2 if is_private else 1 :].strip()

        def share(output: str) -> None:
            app.outbox.add_output(Attachment(line, output, is_output=True))
            app.outbox.show(self._agent)

        job = run_user_shell(line, self._agent.settings, app.presenter, None if is_private else share)
        app.run_worker(job, group=USER_SHELL_WORKERS)

    async def _answer(self, prompt: Prompt[Any], typed: Composer.Submitted) -> None:
        """Answer a prompt with a sentence. One with attachments is also sent as a message."""
        approval = self._ui.app.main.approval
        outputs = list(self._ui.app.outbox.outputs)
        message = await self._agent.build_message(typed.text, attachments_of(typed, outputs))
        is_open = approval.prompt is prompt
        if is_open and not approval.answer_with_text(typed.text):
            return
        if not is_open or (prompt.forwards_text and typed.text.lower() not in NO) or message != UserMessage(typed.text):
            self._send(message, typed, outputs)

    async def _submit(self, typed: Composer.Submitted, *, show_progress: bool) -> None:
        progress = self._ui.app.presenter.progress
        outputs = list(self._ui.app.outbox.outputs)
        if show_progress:
            progress.start()
        try:
            start = await table.submit(self._agent, self._ui, typed.text, attachments_of(typed, outputs), APP_COMMANDS)
        finally:
            if show_progress:
                progress.stop()
        if start and start.message:
            self._send(start.message, typed, outputs)
        elif start:
            self._agent.send()

    def _send(self, message: UserMessage, typed: Composer.Submitted, outputs: list[Attachment]) -> None:
        outbox = self._ui.app.outbox
        outbox.outputs = [output for output in outbox.outputs if output not in outputs]
        if self._agent.busy:
            outbox.note_queued(message.text, typed.as_typed, outputs)
        self._agent.send(message)
        for word in typed.mentions:
            if _LOOKS_LIKE_A_PATH.search(word) and not find_mention(word, self._agent.settings.root):
                self._ui.notify(f"@{word} is not a file or a folder, so nothing was attached for it.")


def attachments_of(typed: Composer.Submitted, outputs: list[Attachment]) -> list[Attachment]:
    """The images and mentioned files of a submission, and the output of the user's commands."""
    return [*(Attachment("", image) for image in typed.images), *map(Attachment, typed.mentions), *outputs]
