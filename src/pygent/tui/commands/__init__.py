"""Slash commands. Each module here adds its own to the one table with `@command`."""

import pkgutil
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygent.core.parts import PromptCommand
    from pygent.tui.app import PygentApp

Handler = Callable[["PygentApp", str], Awaitable[None]]
Opener = Callable[["PygentApp"], Awaitable[None]]


@dataclass(frozen=True)
class SlashCommand:
    """A row of the table. The handler gets the app and the text after the name, and runs in a worker."""

    name: str
    summary: str
    handler: Handler
    arguments: str = ""
    during_turn: bool = False


_TABLE: dict[str, SlashCommand] = {}
_OPENERS: list[Opener] = []


def command(name: str, arguments: str = "", *, during_turn: bool = False) -> Callable[[Handler], Handler]:
    """Add a command to the table. The first line of the handler's docstring is its help."""

    def add(handler: Handler) -> Handler:
        _TABLE[name] = SlashCommand(name, (handler.__doc__ or "").split("\n")[0], handler, arguments, during_turn)
        return handler

    return add


def on_open(opener: Opener) -> Opener:
    """Run a function once the agent exists, before any message is sent. It runs in a worker, so it can ask things."""
    _OPENERS.append(opener)
    return opener


def openers() -> list[Opener]:
    """All that `on_open` was given."""
    _load()
    return list(_OPENERS)


def table(added: Iterable["PromptCommand"] = ()) -> dict[str, SlashCommand]:
    """All commands, by name. Those `added` at run time never replace pygent's own."""
    _load()
    rows = {row.name: SlashCommand(row.name, row.summary, partial(_expand, row), during_turn=True) for row in added}
    return dict(sorted((rows | _TABLE).items()))


async def _expand(row: "PromptCommand", app: "PygentApp", text: str) -> None:
    if message := await row.expand(text):
        app.send(message)


@cache
def _load() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
