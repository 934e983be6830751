"""Connects a sub-agent to its parent: the parent's model and budget, and its features around each call."""

import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from functools import partial

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.core.providers.base import Provider, Request
from pygent.errors import LimitError
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, ToolCall
from pygent.tools.context import ToolResult


class SubAgentProvider(Provider):
    """A provider whose requests are charged to the parent's turn. Closing it leaves the wrapped provider open."""

    def __init__(self, provider: Provider, turn: Turn, *, light: bool) -> None:
        self._provider = provider
        self._turn = turn
        self._light = light
        self.model = provider.model
        self.context_window = provider.context_window
        self.takes_images = provider.takes_images

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Forward the request. The step is counted first, so that concurrent sub-agents cannot exceed the limit."""
        self._turn.steps += 1
        async for item in self._provider.stream(replace(request, light=request.light or self._light)):
            if isinstance(item, AssistantMessage):
                self._turn.usage += item.usage
                item = item if item.provider_data else replace(item, tool_calls=tuple(map(_unique, item.tool_calls)))
            yield item


def _unique(call: ToolCall) -> ToolCall:
    """Make a call's id unique: short ids are often numbered per conversation, and front ends show several."""
    return call if len(call.id) >= 24 else replace(call, id=secrets.token_hex(5)[:9])


class ParentHooks(Feature):
    """Runs a sub-agent's requests and calls through its parent's features, as part of the parent's turn.

    Attributes:
        on_calls: The parent's features that see each call, such as undo and hooks.
        on_requests: Those that see each request, such as the limits.
    """

    def __init__(
        self, parts: AgentContext, turn: Turn, inherit_tools: Callable[[], None], max_steps: int | None
    ) -> None:
        super().__init__(parts)
        self.on_calls: Sequence[Feature] = ()
        self.on_requests: Sequence[Feature] = ()
        self._turn = turn
        self._inherit_tools = inherit_tools
        self._max_steps = max_steps

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Pass the request to the parent's features."""
        if self._max_steps and turn.steps >= self._max_steps:
            raise LimitError(f"it reached its limit of {self._max_steps} steps.")
        for feature in self.on_requests:
            request = await feature.before_request(self._turn, request)
        return request

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Pass the call to the parent's features, and inherit the tools of any MCP server that they waited for."""
        for feature in self.on_calls:
            call = await feature.before_call(self._turn, call)
        self._inherit_tools()
        return call

    async def before_approval(self, turn: Turn, action: Action) -> Json | None:
        """Pass the call to the parent's features."""
        for feature in self.on_calls:
            if (arguments := await feature.before_approval(self._turn, action)) is not None:
                return arguments
        return None

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Run the call inside the parent's features."""
        for feature in reversed(self.on_calls):
            call_next = partial(feature.around_call, self._turn, action, call_next)
        try:
            return await call_next()
        finally:
            turn.revision = self._turn.revision

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Pass the result to the parent's features."""
        for feature in self.on_calls:
            result = await feature.after_call(self._turn, call, result)
        return result
