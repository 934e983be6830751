"""How code that is shared between front ends talks to the user."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Level = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Question:
    """A question for the user, from the model or an MCP server. The answer is one of the options, or any other text."""

    text: str
    options: tuple[str, ...] = ()


QuestionCallback = Callable[[Question], Awaitable[str | None]]


class Prompter(Protocol):
    """The messages and questions that a front end provides to commands.

    A question returns None if the user cancels it, and raises a `UsageError` if there is nobody to ask.
    """

    def notify(self, text: str, level: Level = "info") -> None:
        """Show a message."""

    async def select(self, title: str, options: Sequence[str], detail: str = "") -> int | None:
        """Ask the user to choose an option, and return its index."""

    async def input(self, title: str, hint: str = "", *, secret: bool = False) -> str | None:
        """Ask for one line of text. A `secret` is not shown while it is typed."""
