"""Tools of your own, with state that is saved and loaded. The model is scripted, so this needs no key."""

import asyncio
from typing import Annotated

from pydantic import Field

from pygent import Agent
from pygent.testing import ScriptedProvider, call
from pygent.tools import ToolRisk, tool


@tool(risk=ToolRisk.LOW)
def shout(text: str, times: Annotated[int, Field(ge=1, le=3)] = 1) -> str:
    """Upper-case some text.

    Args:
        text: What to shout.
        times: How often.
    """
    return " ".join([text.upper()] * times)


class Basket:
    """An object whose methods are tools."""

    def __init__(self) -> None:
        self.items: list[str] = []

    @tool(risk=ToolRisk.LOW)
    async def add_item(self, item: str) -> list[str]:
        """Put an item in the basket, and list what is there."""
        self.items.append(item)
        return self.items

    def state_dict(self) -> dict[str, list[str]]:
        """What to save with the agent."""
        return {"items": self.items}

    def load_state_dict(self, state: dict[str, list[str]]) -> None:
        """Take it back."""
        self.items = state["items"]


async def main() -> None:
    """Save one agent, and continue in another."""
    model = ScriptedProvider(call("shout", text="pear"), call("add_item", item="pear"), "Added.")
    async with Agent(provider=model, tools=[shout, Basket()]) as agent:
        print((await agent.execute_task("Add a pear.")).text)
        state = agent.state_dict()

    basket = Basket()
    async with Agent(provider=ScriptedProvider(), tools=[basket]) as agent:
        agent.load_state_dict(state)
        print(basket.items)


asyncio.run(main())
