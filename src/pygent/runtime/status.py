"""What a status line, an editor or a script reads about an agent."""

from dataclasses import dataclass

from pygent.config.settings import Effort, Mode
from pygent.messages import Usage


@dataclass(frozen=True)
class AgentStatus:
    """An agent's state at one moment.

    Attributes:
        session_id: The id that `--resume` takes.
        model: The model that gets the next request.
        mode: The permission mode.
        context_window: The model's context window in tokens, if it is known.
        usage: What the session has consumed so far.
        queued: The user's messages that wait for the next step.
        effort: The reasoning effort, or None for the model's default.
        context_tokens: How much of the context window the conversation fills.
    """

    session_id: str
    model: str
    mode: Mode
    context_window: int | None
    usage: Usage
    queued: tuple[str, ...]
    effort: Effort | None
    context_tokens: int
