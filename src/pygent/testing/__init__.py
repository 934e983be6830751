"""A scripted model, for tests that run a real agent with real tools and no network."""

import asyncio
import re
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any

from pygent.core.providers.base import Provider, Request
from pygent.events import Event, TextDelta
from pygent.messages import AssistantMessage, ToolCall

__all__ = ["ScriptedProvider", "call"]

Reply = str | ToolCall | list[str | ToolCall]
Step = Reply | Callable[[Request], Reply]


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A step in which the model calls a tool."""
    return ToolCall("", name, arguments)


class ScriptedProvider(Provider):
    """A provider that gives scripted replies in order, and then "Done.".

    Args:
        *steps: Each is some text, a `call`, a list of those, or a function from the request to one of these.
        delay: Seconds between words.

    Attributes:
        requests: The requests that it received.
        steps: The remaining steps.
    """

    model = "scripted"

    def __init__(self, *steps: Step, delay: float = 0) -> None:
        self.steps = deque(steps)
        self.requests: list[Request] = []
        self._delay = delay

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Give the next scripted reply."""
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else "Done."
        reply = step(request) if callable(step) else step
        pieces = reply if isinstance(reply, list) else [reply]
        text = "".join(piece for piece in pieces if isinstance(piece, str))
        for word in re.findall(r"\S+\s*|\s+", text):
            await asyncio.sleep(self._delay)
            yield TextDelta(word)
        calls = (replace(p, id=p.id or f"call_{secrets.token_hex(6)}") for p in pieces if isinstance(p, ToolCall))
        yield AssistantMessage(text, tuple(calls), model=self.model)
