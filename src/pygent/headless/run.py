"""Runs one task and prints it."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

from pygent.events import Event, Notice, Result, ToolCalled, ToolFinished, Waiting
from pygent.headless.console import console_approval, has_terminal
from pygent.messages import printable
from pygent.runtime import Agent
from pygent.slash.command import TextUI
from pygent.slash.table import submit

SERVER_TIMEOUT = 5.0  # Seconds that a finished task waits to learn whether an unused server works.
CHECKS_FAILED = 4
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def run_task(agent: Agent, task: str, *, as_json: bool, attempts: Sequence[str] = ()) -> int:
    """Run a task, or one attempt at it for each of some models, and return the exit code."""
    loop = asyncio.get_running_loop()
    this_task = asyncio.current_task()
    assert this_task
    for number in _SIGNALS:
        loop.add_signal_handler(number, lambda: agent.interrupt() if agent.can_interrupt else this_task.cancel())
    if has_terminal():
        agent.approval_callback = console_approval
    code = 130
    with reserved_stdout() as out:
        try:
            if attempts:
                result = await agent.drafts.attempt(task, attempts, on_progress=_tell)
                show(result, as_json=as_json, out=out)
                return _exit_code(result, requires_checks=agent.settings.checks.require)
            ui = TextUI()
            start = await submit(agent, ui, task)
            if start is None:
                return _show_command_output(agent, ui, as_json=as_json, out=out)
            async for event in agent.stream(start.message):
                show(event, as_json=as_json, out=out)
                if isinstance(event, Result):
                    code = _exit_code(event, requires_checks=agent.settings.checks.require)
            if code != 130:
                await agent.wait_for_servers(SERVER_TIMEOUT)
        except asyncio.CancelledError:
            pass
        finally:
            for number in _SIGNALS:
                loop.add_signal_handler(number, agent.interrupt)
            await agent.close()
            tell_notices(agent)
    return code


def _exit_code(result: Result, *, requires_checks: bool) -> int:
    if result.exit_code or not requires_checks:
        return result.exit_code
    if result.checks == "passed" and not result.tests_weakened:
        return 0
    problem = "a test was removed or skipped" if result.tests_weakened else "the tests have not passed"
    _tell(f"pygent: --require-checks failed, because {problem}.")
    return CHECKS_FAILED


def _show_command_output(agent: Agent, ui: TextUI, *, as_json: bool, out: TextIO) -> int:
    """Print what a slash command said, as a task's answer is printed, and return the exit code."""
    result = ui.as_result(agent.session.id)
    if as_json:
        print(json.dumps(result.to_dict()), file=out, flush=True)
    elif result.text:
        print(printable(result.text) if out.isatty() else result.text, file=out, flush=True)
    return _exit_code(result, requires_checks=bool(ui.result) and agent.settings.checks.require)


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """Reserve stdout for the caller. Whatever a plugin or its child processes print goes to stderr."""
    stdout = sys.stdout
    encoding = getattr(sys.stdout, "encoding", None)
    with redirect_stdout(sys.stderr):
        if not (stdout and sys.stderr and stdout is sys.__stdout__):  # Closed, or no longer descriptor 1.
            yield stdout
            return
        with open(os.dup(1), "w", encoding=encoding, errors="replace") as out:
            os.dup2(2, 1)
            try:
                yield out
            finally:
                os.dup2(out.fileno(), 1)


def tell_notices(agent: Agent) -> None:
    """Print the notices that came outside a turn."""
    for event in agent.pending_events():
        if isinstance(event, Notice):
            _tell(event.text)


def show(event: Event, *, as_json: bool, out: TextIO | None = None) -> None:
    """Print one event to the right stream. `out` replaces stdout."""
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
