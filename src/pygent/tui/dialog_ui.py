"""The questions of shared commands, as dialogs."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from pygent.tui.dialogs import AskLine, Choose, Dialog
from pygent.tui.drawing.blocks import Block
from pygent.tui.frame import Frame
from pygent.ui import Level

Answer = TypeVar("Answer")


class DialogUI:
    """The app's implementation of `UI`."""

    def __init__(self, app: Frame) -> None:
        self._app = app

    def notify(self, text: str, level: Level = "info") -> None:
        """Add a message to the conversation."""
        self._app.main.transcript.add(Block(level, text))

    async def select(self, title: str, options: Sequence[str], detail: str = "") -> int | None:
        """Show a list to choose from."""
        return await self._ask(Choose(title, options, detail))

    async def input(self, title: str, hint: str = "", *, secret: bool = False) -> str | None:
        """Ask for one line."""
        return await self._ask(AskLine(title, hint, secret=secret))

    async def _ask(self, dialog: Dialog[Answer]) -> Answer | None:
        """Show a dialog until it is answered, or until the question is withdrawn."""
        answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._app.push_screen(dialog, lambda value: None if answer.done() else answer.set_result(value))
        try:
            return await answer
        finally:
            if dialog.is_active:
                self._app.pop_screen()
