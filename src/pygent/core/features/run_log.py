"""Logs what a run does. Only the `debug` level includes the text of messages."""

import logging

from pygent.core.parts import Feature, Turn
from pygent.core.providers.base import Request
from pygent.errors import ProviderError
from pygent.messages import ToolCall
from pygent.tools.context import ToolResult

log = logging.getLogger("pygent.run")


class RunLog(Feature):
    """Writes a line for each turn, request and call."""

    async def before_turn(self, turn: Turn) -> None:
        """Log the session, the model and the mode."""
        parts = self.parts
        log.info("Turn in session %s with %s, %s mode.", parts.session.id, parts.provider.model, parts.gate.mode)

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Log the request's size."""
        log.info("Request %d: %d messages, %d tools.", turn.steps + 1, len(request.messages), len(request.tools))
        log.debug("Its last message: %s", request.messages[-1].text)
        return request

    async def on_provider_error(self, turn: Turn, error: ProviderError) -> bool:
        """Log the failure, without handling it."""
        log.warning("The request failed: %s", error)
        return False

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Log whether the call succeeded."""
        log.info("Call %s of %s %s.", call.id, call.name, "succeeded" if result.ok else "failed")
        if log.isEnabledFor(logging.DEBUG):
            log.debug("It had:\n%s\nIt gave: %s", _plain(call.arguments), result.text)
        return result

    async def after_turn(self, turn: Turn) -> None:
        """Log how the turn ended."""
        level = logging.ERROR if turn.status == "failed" else logging.INFO
        log.log(level, "Turn ended: %s, %d steps, %s. %s", turn.status, turn.steps, turn.usage, turn.error)


def _plain(value: object) -> str:
    """Format arguments without escapes, since the log would not recognise and redact an escaped secret."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_plain(item)}" for key, item in value.items())
    return ", ".join(map(_plain, value)) if isinstance(value, list) else str(value)
