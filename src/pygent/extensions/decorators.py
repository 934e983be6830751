"""The decorators with which a plugin marks its slash commands and hooks."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from pygent.errors import RefusedError, UsageError, did_you_mean

Function = Callable[..., Any]


class BlockedError(RefusedError):
    """Raised by a hook to block an action, as a command does by exiting with 2. The message is the reason."""


@dataclass(frozen=True)
class Command:
    """A function that is a slash command."""

    function: Function
    name: str


@dataclass(frozen=True)
class Hook:
    """A function that runs at an event."""

    function: Function
    name: str
    event: str
    match: str | None = None
    timeout: float | None = None


def command(name: str) -> Callable[[Function], Command]:
    """Register a function as `/name`. It receives the text after the name, and its result goes to the model.

    The first line of its docstring is its help.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w:-]+", name):
        raise UsageError('A command needs a name of letters, digits and dashes, as in @command("standup").')
    return lambda function: Command(function, name)


def hook(event: str, *, match: str | None = None, timeout: float = 30) -> Callable[[Function], Hook]:
    """Run a function at an event. It gets the event as a dict, and may return text for the model.

    Args:
        event: `session_start`, `user_message`, `before_tool`, `after_tool` or `turn_end`.
        match: The tools that it is for, as a regular expression.
        timeout: Seconds that it may take.
    """
    from pygent.config.settings import HookSettings  # Here, so that importing this package loads no pydantic.

    events = get_args(HookSettings.model_fields["event"].annotation)
    if event not in events:
        raise UsageError(f'There is no hook event "{event}".{did_you_mean(str(event), events)}')
    re.compile(match or "")
    return lambda function: Hook(function, function.__name__, event, match, timeout)
