"""Stops a task that reaches its step or cost limit, or that is stuck in a loop."""

import re
from collections import deque
from dataclasses import replace
from itertools import takewhile

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.core.providers.base import Request
from pygent.errors import LimitError
from pygent.events import Notice
from pygent.messages import ToolCall, UserMessage
from pygent.tools.context import ToolResult

WARN_AT = 3
STOP_AT = 8
MAX_CYCLE = 4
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
    """Detects a call, or a short cycle of calls, that keeps giving the same results with no file changed."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._recent: deque[object] = deque(maxlen=STOP_AT * MAX_CYCLE)

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Start counting again when the user sends a message."""
        if not message.automatic:
            self._recent.clear()
        return message

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Count repeats, and tell the model. Durations are ignored when results are compared."""
        if call.name.startswith("background_"):
            self._recent.clear()
            return result
        self._recent.append((call.name, call.arguments, _DURATION.sub("", result.text), turn.revision))
        if (count := self._repeats()) < WARN_AT:
            return result
        note = f"[You have repeated the same call {count} times with the same result. Try something different.]"
        return replace(result, text=f"{result.text}\n{note}")

    async def after_step(self, turn: Turn) -> None:
        """Stop a stuck turn, now that every call has its result."""
        if (count := self._repeats()) >= STOP_AT:
            self._recent.clear()
            raise LimitError(
                f"Stopped a stuck loop: the same call gave the same result {count} times. "
                "Give the model a hint, or switch models."
            )

    def _repeats(self) -> int:
        """Return how many times in a row the latest call, or cycle of calls, has occurred."""
        calls = list(reversed(self._recent))
        counts = [0]
        for length in range(1, min(MAX_CYCLE, len(calls)) + 1):
            cycles = (calls[start : start + length] for start in range(0, len(calls), length))
            counts.append(len(list(takewhile(calls[:length].__eq__, cycles))))
        return max(counts)
