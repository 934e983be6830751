"""The welcome screen, which the app shows when it finds no model."""

import asyncio

from textual.screen import Screen

from pygent.config.settings import Settings
from pygent.core.providers.sign_in.methods import MENU, log_in
from pygent.errors import PygentError, explain
from pygent.prompter import Level
from pygent.tui.app_ui import Answer, AppUI
from pygent.tui.base_app import BaseApp
from pygent.tui.dialogs import Choose

WELCOME = "Pygent needs a model, and found no sign-in, no API key and no running Ollama."
DEMO = "Try the demo (no model needed)"


class _Welcome(Choose):
    KEYS = "Enter confirms · Esc quits"


class WelcomeUI(AppUI):
    """Keeps its messages until there is a conversation to show them in."""

    def __init__(self, app: BaseApp) -> None:
        super().__init__(app)
        self.messages: list[tuple[str, Level]] = []

    def notify(self, text: str, level: Level = "info") -> None:
        """Keep a message."""
        self.messages.append((text, level))

    async def ask(self, screen: Screen[Answer | None]) -> Answer | None:
        """Show a dialog that hides the main screen, which cannot be used yet."""
        return await super().ask(screen.add_class("welcome"))


async def find_a_model(ui: WelcomeUI) -> str:
    """Offer the ways to sign in, and return "retry", "demo" or "quit"."""
    text = WELCOME
    while (chosen := await ui.ask(_Welcome("Welcome to Pygent", [*MENU.values(), DEMO], text))) is not None:
        if chosen == len(MENU):
            return "demo"
        try:
            await log_in(ui, await asyncio.to_thread(Settings.load), list(MENU)[chosen])
            return "retry"
        except (PygentError, OSError) as error:
            text = explain(error)
    return "quit"
