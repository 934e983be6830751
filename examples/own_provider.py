"""A model of your own, and two agents at work in one process."""

import asyncio
from collections.abc import AsyncIterator

from pygent import Agent
from pygent.core.providers import Provider, Request
from pygent.events import Event, TextDelta
from pygent.messages import AssistantMessage


class Parrot(Provider):
    """Says the last message back."""

    model = "parrot"

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield events as the reply comes, and the whole reply last."""
        text = f"You said: {request.messages[-1].text}"
        yield TextDelta(text)
        yield AssistantMessage(text)


async def ask(task: str) -> str:
    """Do a task in an agent of its own."""
    async with Agent(provider=Parrot()) as agent:
        return (await agent.execute_task(task)).text


async def main() -> None:
    """Ask two things at once."""
    print(*await asyncio.gather(ask("one"), ask("two")), sep="\n")


asyncio.run(main())
