"""What ties a sub-agent to its parent: the parent's model and budget, and its features around each call."""

import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from functools import partial

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.core.providers.base import Provider, Request
from pygent.events import Event
from pygent.messages import AssistantMessage, ToolCall
from pygent.tools.context import ToolResult


class SubAgentProvider(Provider):
    """A model whose every request is charged to the parent's turn. Closing this leaves the model open."""

    def __init__(self, provider: Provider, turn: Turn, *, light: bool) -> None:
        self._provider, self._turn, self._light = provider, turn, light
        self.model, self.context_window = provider.model, provider.context_window
        self.takes_images = provider.takes_images

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Pass the request on. The step counts from its start, so that sub-agents side by side cannot overdraw."""
        self._turn.steps += 1
        async for item in self._provider.stream(replace(request, light=request.light or self._light)):
            if isinstance(item, AssistantMessage):
                self._turn.usage += item.usage
                item = item if item.provider_data else replace(item, tool_calls=tuple(map(_unique, item.tool_calls)))
            yield item


def _unique(call: ToolCall) -> ToolCall:
    """Short ids are often counted per conversation, and front ends see the calls of several."""
    return call if len(call.id) >= 24 else replace(call, id=secrets.token_hex(5)[:9])


class ParentHooks(Feature):
    """Takes a sub-agent's work through features of its parent, as part of the parent's turn.

    Attributes:
        on_calls: The parent's features that see each call, such as undo and hooks.
        on_requests: Those that see each request, such as the limits.
    """

    def __init__(self, parts: AgentContext, turn: Turn, inherit_tools: Callable[[], None]) -> None:
        super().__init__(parts)
        self.on_calls: Sequence[Feature] = ()
        self.on_requests: Sequence[Feature] = ()
        self._turn, self._inherit_tools = turn, inherit_tools

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Pass it to the parent's features."""
        for feature in self.on_requests:
            request = await feature.before_request(self._turn, request)
        return request

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Pass it to the parent's features, and take on the tools of any server that they waited for."""
        for feature in self.on_calls:
            call = await feature.before_call(self._turn, call)
        self._inherit_tools()
        return call

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Run it inside the parent's features."""
        for feature in reversed(self.on_calls):
            call_next = partial(feature.around_call, self._turn, action, call_next)
        try:
            return await call_next()
        finally:
            turn.revision = self._turn.revision

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Pass it to the parent's features."""
        for feature in self.on_calls:
            result = await feature.after_call(self._turn, call, result)
        return result
