"""Manages the commands that run in the background."""

import asyncio
import time

from pygent.config.secrets import redact
from pygent.core.parts import AgentContext, Feature, Turn
from pygent.errors import UsageError
from pygent.messages import UserMessage
from pygent.workspace.process import BackgroundStatus, Command


class BackgroundCommands(Feature):
    """Lets the user see and stop the background commands, and stops them when the agent closes."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._news: list[str] = []

    def statuses(self) -> list[BackgroundStatus]:
        """Return every background command of this agent, including those that have ended."""
        return [
            BackgroundStatus(
                id=number,
                line=command.line,
                status=command.status,
                seconds=time.monotonic() - command.started,
                ports=dict(command.launch.monitor.ports),
            )
            for number, command in self.parts.workspace.background.items()
        ]

    def output(self, number: int) -> str:
        """Return the end of a command's output, with secrets redacted. The model can still read all that is new."""
        return redact(self._find(number).recent_output(), self.parts.settings)

    async def stop(self, number: int) -> None:
        """Stop a command for the user. The model is told at its next step."""
        command = self._find(number)
        if command.status is None:
            self._news.append(f"The user stopped background command {number}.")
        await command.stop()

    async def before_turn(self, turn: Turn) -> None:
        """Tell the model what the user stopped between turns."""
        self._tell_news()

    async def after_step(self, turn: Turn) -> None:
        """Tell the model what the user stopped during the step, unless the turn is ending."""
        if turn.reply.tool_calls:
            self._tell_news()

    async def close(self) -> None:
        """Stop the commands that are still running."""
        await asyncio.gather(*(command.stop() for command in self.parts.workspace.background.values()))

    def _find(self, number: int) -> Command:
        if number not in self.parts.workspace.background:
            raise UsageError(f"There is no background command {number}.")
        return self.parts.workspace.background[number]

    def _tell_news(self) -> None:
        if self._news:
            self.parts.inbox.append(UserMessage(" ".join(self._news), automatic=True))
            self._news.clear()
