"""What the app asks when it finds no model."""

from typing import Any

from textual.app import App

from pygent.config.credentials import credentials_file, store_key
from pygent.core.providers.discovery import VENDORS
from pygent.tui.dialogs import AskLine, Choose

WELCOME = "Pygent needs a model, and found no provider key and no running Ollama."
OLLAMA = "Install Ollama from ollama.com, start it, and `ollama pull` a model that can call tools."
OPTIONS = ("Enter an API key", "Use Ollama", "Try the demo (no model needed)")


class _Welcome(Choose):
    KEYS = "Enter confirms · Esc quits"


async def find_a_model(app: App[Any]) -> str:
    """Ask how to go on, and return "retry", "demo" or "quit"."""
    match await app.push_screen_wait(_Welcome("Welcome to Pygent", OPTIONS, WELCOME)):
        case 0:
            await _enter_key(app)
        case 1:
            await app.push_screen_wait(Choose("Use Ollama", ["Look for Ollama again"], OLLAMA))
        case 2:
            return "demo"
        case _:
            return "quit"
    return "retry"


async def _enter_key(app: App[Any]) -> None:
    chosen = await app.push_screen_wait(Choose("Whose key is it?", [vendor.name for vendor in VENDORS]))
    if chosen is not None:
        words = f"It will be kept in {credentials_file()}, which only you can read."
        if key := await app.push_screen_wait(AskLine(VENDORS[chosen].variable, words, secret=True)):
            store_key(VENDORS[chosen].variable, key)
