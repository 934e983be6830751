"""Stops a task that reaches its step or cost limit, or that is stuck in a loop."""

import re
from dataclasses import replace

from pygent.core.parts import Feature, Turn
from pygent.core.providers.base import Request
from pygent.errors import LimitError
from pygent.events import Notice
from pygent.messages import ToolCall, UserMessage
from pygent.tools.context import ToolResult

WARN_AT = 3
STOP_AT = 8
_DURATION = re.compile(r"\b\d+\.\d+ ?(?:ms|s|seconds)\b")


class Limits(Feature):
    """Enforces `[limits]`. They are checked before a request, so a task that ends at its limit has finished."""

    _warned = False

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Stop the turn if a limit has been reached."""
        limits = self.parts.settings.limits
        cost = turn.usage.cost
        if limits.max_steps and turn.steps >= limits.max_steps:
            raise LimitError(f"Stopped at the limit of {limits.max_steps} steps. Continue, or raise --max-steps.")
        if limits.max_cost and cost is not None and cost >= limits.max_cost:
            raise LimitError(
                f"Stopped at ${cost:.4g}, with a cost limit of ${limits.max_cost:g}. Continue, or raise --max-cost."
            )
        return request

    async def after_step(self, turn: Turn) -> None:
        """Warn, once, that a cost limit cannot be enforced without a price."""
        if self.parts.settings.limits.max_cost and turn.usage.cost is None and not self._warned:
            self._warned = True
            model = self.parts.provider.model
            text = f"--max-cost cannot be enforced, because the price of {model} is unknown. Use --max-steps."
            self.parts.emit(Notice(text, "warning"))


class StuckLoop(Feature):
    """Detects the same call giving the same result several times in a row, with no file changed in between."""

    _last: object = None
    _count = 0

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Reset the count when the user sends a message."""
        if not message.automatic:
            self._last = None
            self._count = 0
        return message

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Count repeats, and tell the model. Durations are ignored when results are compared."""
        seen = (call.name, call.arguments, _DURATION.sub("", result.text), turn.revision)
        self._count = self._count + 1 if seen == self._last and not call.name.startswith("background_") else 1
        self._last = seen
        if self._count < WARN_AT:
            return result
        note = f"[You have repeated the same call {self._count} times with the same result. Try something different.]"
        return replace(result, text=f"{result.text}\n{note}")

    async def after_step(self, turn: Turn) -> None:
        """Stop a stuck turn, now that every call has its result."""
        if (count := self._count) >= STOP_AT:
            self._last = None
            self._count = 0
            raise LimitError(
                f"Stopped a stuck loop: the same call gave the same result {count} times. "
                "Give the model a hint, or switch models."
            )
