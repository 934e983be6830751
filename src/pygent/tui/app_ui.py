"""The app as slash commands and sign-in see it: messages in the conversation, and questions as dialogs."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from textual.screen import Screen

from pygent.prompter import Level
from pygent.tui.base_app import BaseApp
from pygent.tui.dialogs import AskLine, Choose, EditText
from pygent.tui.drawing.blocks import Block
from pygent.tui.screens.main import MainScreen

Answer = TypeVar("Answer")


class AppUI:
    """The app's implementation of `UI`. The app's own commands also use `app`, and the conversation's `screen`."""

    can_ask = True

    def __init__(self, app: BaseApp, screen: MainScreen) -> None:
        self.app = app
        self.screen = screen

    def notify(self, text: str, level: Level = "info") -> None:
        """Add a message to the conversation."""
        self.screen.transcript.add(Block(level, text))

    def session_changed(self, next_message: str = "") -> None:
        """Draw the session again, and put a message in the input unless the user has typed something."""
        self.app.show_session()
        if next_message and not self.app.composer.text:
            self.app.composer.put(next_message)

    async def select(self, title: str, options: Sequence[str], detail: str = "") -> int | None:
        """Show a list to choose from."""
        return await self.ask(Choose(title, options, detail))

    async def input(self, title: str, hint: str = "", *, secret: bool = False) -> str | None:
        """Ask for one line."""
        return await self.ask(AskLine(title, hint, secret=secret))

    async def edit(self, title: str, text: str) -> str | None:
        """Show a text to edit."""
        return await self.ask(EditText(title, text))

    async def ask(self, screen: Screen[Answer | None]) -> Answer | None:
        """Show a screen until it is dismissed. If the question is cancelled, remove it and any dialog above it."""
        answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self.app.call_later(
            self.app.push_screen, screen, lambda value: None if answer.done() else answer.set_result(value)
        )
        try:
            return await answer
        except asyncio.CancelledError:
            self.app.call_later(self._remove, screen)
            raise

    def _remove(self, screen: Screen[Answer | None]) -> None:
        while screen in self.app.screen_stack:
            self.app.pop_screen()
