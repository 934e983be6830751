"""Runs one task and prints it."""

import asyncio
import json
import re
import signal
import sys
from contextlib import redirect_stdout
from typing import TextIO

from pygent.events import Event, Notice, Result, ToolCalled, ToolFinished, Waiting
from pygent.extensions.mcp.feature import MCP
from pygent.headless.console import console_approval, has_terminal
from pygent.messages import printable
from pygent.runtime import Agent

SERVER_PATIENCE = 5.0  # Seconds that a finished task waits to learn whether an unused server works.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def run_task(agent: Agent, task: str, *, as_json: bool) -> int:
    """Do a task and return the exit code."""
    loop, this_task, out = asyncio.get_running_loop(), asyncio.current_task(), sys.stdout
    assert this_task
    for number in _SIGNALS:
        loop.add_signal_handler(number, lambda: agent.interrupt() if agent.busy else this_task.cancel())
    if has_terminal():
        agent.parts.gate.callback = console_approval
    code = 130
    with redirect_stdout(sys.stderr):  # What a plugin prints is no part of the answer.
        try:
            if (message := await _expanded(agent, task)) is None:
                return 0
            async for event in agent.stream(message):
                show(event, as_json=as_json, out=out)
                if isinstance(event, Result):
                    code = event.exit_code
            if code != 130:
                await agent.parts.feature(MCP).settle(SERVER_PATIENCE)
        except asyncio.CancelledError:
            pass
        finally:
            for number in _SIGNALS:
                loop.add_signal_handler(number, agent.interrupt)
            await agent.close()
            while not agent.parts.events.empty():
                if isinstance(event := agent.parts.events.get_nowait(), Notice):
                    _tell(event.text)
    return code


async def _expanded(agent: Agent, task: str) -> str | None:
    """What a slash command makes of the task. Any other task stays as it is, also one that starts with a path."""
    if not (typed := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", task, re.DOTALL)):
        return task
    await agent.open()
    await agent.parts.feature(MCP).await_prompts(typed[1])
    command = agent.parts.commands.get(typed[1])
    return await command.expand(typed[2] or "") if command else task


def show(event: Event, *, as_json: bool, out: TextIO | None = None) -> None:
    """Print one event where it belongs. `out` stands in for standard output."""
    out = out or sys.stdout
    if as_json and not isinstance(event, Notice):
        print(json.dumps(event.to_dict()), file=out, flush=True)
    match event:
        case Notice(text=text):
            _tell(text)
        case Waiting(seconds, reason) if seconds and not as_json:
            _tell(f"{reason} Waiting {seconds:g} s.")
        case ToolCalled() if not as_json:
            _tell(f"{'  ' if event.parent else ''}> {event.name} {event.subject} [{event.risk.name}]")
        case ToolFinished(ok=False) if not as_json:
            _tell(f"  {event.name}: {event.output.strip().rpartition(chr(10))[2][:200]}")
        case Result():
            if event.text and not as_json:
                print(printable(event.text) if out.isatty() else event.text, file=out, flush=True)
            _tell(event.record)
            if event.error:
                _tell(f"pygent: {event.error}")


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
