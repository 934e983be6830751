"""Signing in from an editor."""

import asyncio
import sys
from collections.abc import Sequence

from acp import schema

from pygent.config.settings import Settings
from pygent.core.providers.sign_in.methods import MENU, log_in
from pygent.errors import UsageError
from pygent.messages import printable
from pygent.prompter import Level

BROWSER_TIMEOUT = 600
_BROWSER_METHODS = ("chatgpt", "openrouter")  # These need no answer besides the browser's.
_TERMINAL_METHOD = "terminal"


def auth_methods(client: schema.ClientCapabilities | None) -> list[schema.TerminalAuthMethod | schema.AuthMethodAgent]:
    """The ways to sign in that this editor can offer."""
    methods: list[schema.TerminalAuthMethod | schema.AuthMethodAgent] = []
    if client and client.auth and client.auth.terminal:  # It runs the agent's command with these arguments added.
        description = "ChatGPT, OpenRouter, an API key, Ollama or your own server"
        terminal = schema.TerminalAuthMethod(
            id=_TERMINAL_METHOD, name="Sign in in a terminal", description=description, args=["--login"]
        )
        methods.append(terminal)
    return methods + [schema.AuthMethodAgent(id=name, name=MENU[name]) for name in _BROWSER_METHODS]


async def authenticate(method: str, settings: Settings) -> None:
    """Sign in through the browser. The terminal method has already finished when the editor calls this."""
    if method == _TERMINAL_METHOD:
        return
    if method not in _BROWSER_METHODS:
        raise UsageError(f'There is no sign-in method "{method}". Choose from: {", ".join(_BROWSER_METHODS)}.')
    if not await log_in(_BrowserOnly(), settings, method):
        raise UsageError("The browser did not finish the sign-in. Try again, or run `pygent login` in a terminal.")


class _BrowserOnly:
    """A `Prompter` with nobody at the keyboard. It takes the first option, and writes to the editor's log."""

    def notify(self, text: str, level: Level = "info") -> None:
        print(printable(text), file=sys.stderr, flush=True)

    async def select(self, title: str, options: Sequence[str], detail: str = "") -> int | None:
        return 0

    async def input(self, title: str, hint: str = "", *, secret: bool = False) -> str | None:
        self.notify(hint)
        await asyncio.sleep(BROWSER_TIMEOUT)
        return None
