"""Chooses where to split a conversation for a summary, and which user messages to keep."""

from collections.abc import Sequence

from pygent.context.tokens import size
from pygent.messages import Message, ToolMessage, UserMessage


def tail_start(messages: Sequence[Message], budget: int) -> int:
    """Return the start of the longest tail that fits a token budget. A call is never split from its result."""
    start = len(messages)
    for at in range(len(messages) - 1, -1, -1):
        budget -= size(messages[at])
        if budget < 0:
            break
        if not isinstance(messages[at], ToolMessage):
            start = at
    return start


def last_step(messages: Sequence[Message]) -> int:
    """Return the start of what the model has not answered: its latest calls and their results, or a new message."""
    return next((at for at in range(len(messages) - 1, -1, -1) if not isinstance(messages[at], ToolMessage)), 0)


def user_messages_to_keep(messages: Sequence[Message], budget: int) -> list[int]:
    """Return the positions of the user messages to keep word for word.

    The first message may take twice the budget. Lasting notes and the latest messages follow, as far as they fit.
    """
    said = {at: message for at, message in enumerate(messages) if isinstance(message, UserMessage)}
    spoken = [at for at, message in said.items() if not message.automatic]
    rules = [at for at, message in said.items() if message.lasting]
    kept = [at for at in spoken[:1] if size(said[at]) <= 2 * budget]
    for at in reversed(spoken[1:] + rules):
        if (needs := size(said[at])) <= budget:
            budget -= needs
            kept.append(at)
    return sorted(kept)
