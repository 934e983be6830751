"""Slash commands. Each module here adds its own to the one table with `@command`."""

import pkgutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygent.tui.app import PygentApp

Handler = Callable[["PygentApp", str], Awaitable[None]]


@dataclass(frozen=True)
class SlashCommand:
    """A row of the table. The handler gets the app and the text after the name, and runs in a worker."""

    name: str
    summary: str
    handler: Handler
    arguments: str = ""
    during_turn: bool = False


_TABLE: dict[str, SlashCommand] = {}


def command(name: str, arguments: str = "", *, during_turn: bool = False) -> Callable[[Handler], Handler]:
    """Add a command to the table. The first line of the handler's docstring is its help."""

    def add(handler: Handler) -> Handler:
        _TABLE[name] = SlashCommand(name, (handler.__doc__ or "").split("\n")[0], handler, arguments, during_turn)
        return handler

    return add


def table() -> dict[str, SlashCommand]:
    """All commands, by name."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return dict(sorted(_TABLE.items()))
