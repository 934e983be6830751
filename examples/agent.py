"""Run one task with the configured model, asking on the terminal: `python examples/agent.py "your task"`."""

import asyncio
import sys

from pygent import Agent, Settings, console_approval
from pygent.events import Result, TextDelta, ToolCalled


async def main(task: str) -> None:
    """Show the work as it happens."""
    async with Agent(Settings.load(), approval_callback=console_approval) as agent:
        async for event in agent.stream(task):
            match event:
                case TextDelta(text=text):
                    print(text, end="", flush=True)
                case ToolCalled(name=name):
                    print(f"[{name}]")
                case Result(status=status, files_changed=files):
                    print(f"\n{status}; changed: {files}")


asyncio.run(main(sys.argv[1]))
