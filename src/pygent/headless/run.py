"""Runs one task and prints it."""

import asyncio
import json
import signal
import sys

from pygent.events import Event, Notice, Result, ToolCalled, ToolFinished
from pygent.messages import printable
from pygent.runtime import Agent


async def run_task(agent: Agent, task: str, *, as_json: bool) -> int:
    """Do a task and return the exit code."""
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, agent.interrupt)
    code = 1
    try:
        async for event in agent.stream(task):
            show(event, as_json=as_json)
            if isinstance(event, Result):
                code = event.exit_code
    finally:
        await agent.close()
    return code


def show(event: Event, *, as_json: bool) -> None:
    """Print one event where it belongs."""
    if as_json and not isinstance(event, Notice):
        print(json.dumps(event.to_dict()), flush=True)
    match event:
        case Notice(text=text):
            _tell(text)
        case ToolCalled() if not as_json:
            _tell(f"> {event.name} {event.subject} [{event.risk.name}]")
        case ToolFinished(ok=False) if not as_json:
            _tell(f"  {event.name}: {event.output.strip().rpartition(chr(10))[2][:200]}")
        case Result():
            if event.text and not as_json:
                print(printable(event.text) if sys.stdout.isatty() else event.text, flush=True)
            _tell(event.record)
            if event.error:
                _tell(f"pygent: {event.error}")


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
