"""The agent loop: call the model, run its tool calls, and repeat until no calls or messages remain."""

from collections.abc import AsyncIterator

from pygent.core.dispatch import dispatch
from pygent.core.parts import AgentContext, Turn
from pygent.core.providers.base import Request
from pygent.errors import ProviderError
from pygent.events import Event, MessageSent, ReplyFinished
from pygent.messages import AssistantMessage, SystemMessage


async def run_turn(parts: AgentContext, turn: Turn) -> AsyncIterator[Event]:
    """Handle the messages in the inbox until the model is done."""
    while turn.steps == 0 or turn.reply.tool_calls or parts.inbox:
        while parts.inbox:
            message = parts.inbox.popleft()
            for feature in parts.features:
                message = await feature.before_message(turn, message)
            parts.session.add(message)
            yield MessageSent(message.text, message.automatic)

        async for item in _ask_model(parts, turn):
            if isinstance(item, AssistantMessage):
                turn.reply = item
            else:
                yield item
        turn.steps += 1
        turn.usage += turn.reply.usage
        parts.session.add(turn.reply)
        yield ReplyFinished(turn.reply.text, turn.reply.usage)

        await dispatch(parts, turn, turn.reply.tool_calls)
        for feature in parts.features:
            await feature.after_step(turn)


def build_request(parts: AgentContext) -> Request:
    """Build the next request, before the features modify it."""
    sections = [parts.prompt, *(feature.prompt() for feature in parts.features)]
    system = SystemMessage("\n\n".join(filter(None, sections)))
    effort = parts.settings.llm.reasoning_effort
    return Request([system, *parts.session.messages], parts.tools.specs(), effort=effort, session_id=parts.session.id)


async def _ask_model(parts: AgentContext, turn: Turn) -> AsyncIterator[Event | AssistantMessage]:
    """Stream one reply, retrying for as long as a feature can recover from the failure."""
    while True:
        request = build_request(parts)
        for feature in parts.features:
            request = await feature.before_request(turn, request)
        try:
            async for item in parts.provider.stream(request):
                yield item
            return
        except ProviderError as error:
            for feature in parts.features:
                if await feature.on_provider_error(turn, error):
                    break
            else:
                raise
