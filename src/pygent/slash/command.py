"""What a slash command is, and what a front end offers to one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

from pygent.errors import UsageError
from pygent.events import Result
from pygent.messages import UserMessage
from pygent.prompter import Level, Prompter

if TYPE_CHECKING:
    from pygent.runtime import Agent


class UI(Prompter, Protocol):
    """A front end, as a slash command sees it.

    Attributes:
        can_ask: Whether there is somebody to answer questions. If not, a question ends the command with its usage.
    """

    can_ask: bool

    def session_changed(self, next_message: str = "") -> None:
        """Show the agent's session again, because it was replaced or rewound. Offer `next_message` to edit."""

    async def edit(self, title: str, text: str) -> str | None:
        """Let the user change a text."""


class NobodyToAskError(UsageError):
    """A command asked a question in a front end that has no way to answer. Its message lists any options."""


class TextUI:
    """A `UI` for front ends that cannot ask questions. It collects what a command says.

    Attributes:
        result: The result of the work, if the command ran a task or tests.
    """

    can_ask = False

    def __init__(self) -> None:
        self.messages: list[tuple[str, Level]] = []
        self.result: Result | None = None

    def notify(self, text: str, level: Level = "info") -> None:
        """Keep a message."""
        self.messages.append((text, level))

    def as_result(self, session_id: str) -> Result:
        """Return what the command said, as a task's answer."""
        failed = any(level == "error" for _, level in self.messages)
        result = self.result or Result("failed" if failed else "finished", "", session_id)
        return replace(result, text="\n".join(text for text, _ in self.messages))

    def session_changed(self, next_message: str = "") -> None:
        """There is nothing to redraw."""

    async def select(self, title: str, options: Sequence[str], detail: str = "") -> int | None:
        """Refuse, and list the options."""
        raise NobodyToAskError("\n".join(filter(None, [f"{title}:", detail, *(f"  {option}" for option in options)])))

    async def input(self, title: str, hint: str = "", *, secret: bool = False) -> str | None:
        """Refuse."""
        raise NobodyToAskError(hint)

    async def edit(self, title: str, text: str) -> str | None:
        """Refuse."""
        raise NobodyToAskError


@dataclass(frozen=True)
class StartTurn:
    """Tells a front end to start a turn. With no message, the turn repeats the request that failed."""

    message: UserMessage | None


# It gets the agent, the front end's `UI` and the text after the name. Text that it returns goes to the model.
Handler = Callable[["Agent", Any, str], Awaitable[str | StartTurn | None]]


@dataclass(frozen=True)
class SlashCommand:
    """One row of the table of commands.

    Attributes:
        arguments: How its arguments are written, for the help.
        during_turn: Whether it can run while the agent works.
        is_slow: Whether a front end should show progress while it runs.
    """

    name: str
    summary: str
    run: Handler
    arguments: str = ""
    during_turn: bool = False
    is_slow: bool = False

    @property
    def usage(self) -> str:
        """The command as it is typed."""
        return f"/{self.name} {self.arguments}".strip()


def command(
    name: str, arguments: str = "", *, during_turn: bool = False, is_slow: bool = False
) -> Callable[[Handler], SlashCommand]:
    """Make a slash command of a function. The first line of its docstring is its help."""

    def decorate(handler: Handler) -> SlashCommand:
        summary = (handler.__doc__ or "").partition("\n")[0]
        return SlashCommand(name, summary, handler, arguments, during_turn, is_slow)

    return decorate


def commands_in(members: dict[str, object]) -> dict[str, SlashCommand]:
    """The slash commands among a module's members, by name."""
    return {member.name: member for member in members.values() if isinstance(member, SlashCommand)}
