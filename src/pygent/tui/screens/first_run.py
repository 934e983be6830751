"""The welcome screen, which the app shows when it finds no model."""

import asyncio
from pathlib import Path

from textual.screen import Screen

from pygent.config.folders import config_folder
from pygent.config.formats import find_config
from pygent.config.reading import parse_toml
from pygent.config.settings import Settings
from pygent.core.providers.sign_in.methods import MENU, log_in
from pygent.errors import PygentError, UsageError, explain
from pygent.prompter import Level
from pygent.runtime import Agent
from pygent.tui.app_ui import Answer, AppUI
from pygent.tui.base_app import BaseApp
from pygent.tui.dialogs import Choose
from pygent.workspace.sandbox import sandbox_obstacle

WELCOME = "Pygent needs a model, and found no sign-in, no API key and no running Ollama."
DEMO = "Try the demo (no model needed)"
AUTO_PROTECTS = (
    "In auto mode, pygent edits files and runs commands without asking. The commands run in a sandbox: they can write "
    "only in this project, cannot see your credentials, and ask before they reach a host. /undo takes changes back.\n\n"
    "Shift+Tab changes the mode at any time."
)
AUTO_ANSWERS = ["Ask before each edit and command (ask mode)", "Let it run in the sandbox (auto mode)"]
AUTO_SETTING = '[permissions]\nmode = "auto"\n'


class _Welcome(Choose):
    KEYS = "Enter confirms · Esc quits"


class WelcomeUI(AppUI):
    """Keeps its messages until there is a conversation to show them in."""

    def __init__(self, app: BaseApp) -> None:
        super().__init__(app, app.main)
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


async def offer_auto_mode(ui: WelcomeUI, agent: Agent) -> None:
    """Ask once whether to work in auto mode, where a sandbox works and the settings leave the mode open."""
    settings = agent.settings
    is_settled = "permissions.mode" in settings.provenance.origins or not settings.permissions.session_override_allowed
    if is_settled or await asyncio.to_thread(lambda: bool(sandbox_obstacle(settings))):
        return
    if not await ui.select("How should pygent work?", AUTO_ANSWERS, AUTO_PROTECTS):
        return
    agent.set_mode("auto")
    try:
        ui.notify(f"Auto mode is now your default. It is set in {_save_auto_mode()}.")
    except (UsageError, OSError, ValueError):
        ui.notify('Auto mode is on for this run. To keep it, set mode = "auto" under [permissions] in your config.')


def _save_auto_mode() -> Path:
    """Append the setting to the user's config. Raises a `UsageError` if that would not be valid."""
    path = find_config(config_folder()) or config_folder() / "config.toml"
    before = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    addition = f"\n{AUTO_SETTING}" if before else AUTO_SETTING
    if path.suffix != ".toml":
        raise UsageError(f"{path} is not TOML.")
    parse_toml(before + addition, str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(addition)
    return path
