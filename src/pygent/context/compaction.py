"""Where a conversation can be cut, and which of the user's words survive."""

from collections.abc import Sequence

from pygent.context.tokens import size
from pygent.messages import Message, ToolMessage, UserMessage


def tail_start(messages: Sequence[Message], budget: int) -> int:
    """Where the longest tail that fits a budget begins. It never parts a call from its result."""
    start = len(messages)
    for at in range(len(messages) - 1, -1, -1):
        budget -= size(messages[at])
        if budget < 0:
            break
        if not isinstance(messages[at], ToolMessage):
            start = at
    return start


def last_step(messages: Sequence[Message]) -> int:
    """Where what the model has not answered yet begins: its latest calls with their results, or a new message."""
    return next((at for at in range(len(messages) - 1, -1, -1) if not isinstance(messages[at], ToolMessage)), 0)


def words_to_keep(messages: Sequence[Message], budget: int) -> list[int]:
    """The user's first message, which may take twice the budget; then lasting notes and their latest, as fit."""
    said = {at: message for at, message in enumerate(messages) if isinstance(message, UserMessage)}
    spoken = [at for at, message in said.items() if not message.automatic]
    rules = [at for at, message in said.items() if message.lasting]
    kept = [at for at in spoken[:1] if size(said[at]) <= 2 * budget]
    for at in reversed(spoken[1:] + rules):
        if (needs := size(said[at])) <= budget:
            budget -= needs
            kept.append(at)
    return sorted(kept)
