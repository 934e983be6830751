"""Tools that run commands, in the foreground and in the background."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from pygent.errors import ToolError
from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect
from pygent.workspace.process import Command, Finished, shell_argv

MAX_TIMEOUT = 3600
MAX_BACKGROUND = 16
MAX_COMMAND_BYTES = 120_000  # Linux takes no argument over 128 KiB.
START_SECONDS = 0.5  # Long enough for a command that fails to start to report it.


async def _assess(arguments: Json, context: ToolContext) -> Assessment:
    command = arguments["command"]
    if "\0" in command:
        raise ToolError("A command cannot contain a NUL character.")
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Write it to a file, and run that.")
    return Assessment(ToolRisk.HIGH, (Effect("shell", command),), sandboxable=not arguments["outside_sandbox"])


@tool(assessor=_assess)
async def shell(
    command: str,
    context: ToolContext,
    timeout: Annotated[float, Field(gt=0)] = 120,
    background: bool = False,
    outside_sandbox: bool = False,
) -> ToolResult:
    """Run a bash command in the project root, with no input. timeout is in seconds. Use background for servers."""
    if background:
        return await _start(context, command)
    timeout = min(timeout, MAX_TIMEOUT)
    finished = await run_shown(context, shell_argv(command), timeout)
    notes = []
    if finished.status is None:
        notes.append(f"[Timed out after {timeout:g} s. Raise timeout, or set background.]")
    elif finished.left_children:
        notes.append("[Processes that it left running were stopped. To keep one, set background.]")
    if finished.status:
        notes.append(f"[Exit status {finished.status}.]")
    return ToolResult(_with_notes(finished.output, *notes) or "[No output.]", ok=finished.status == 0)


# These two are not deferred: loading them with the first background command would lose the prompt cache.
@tool(risk=ToolRisk.LOW)
async def background_output(id: int, context: ToolContext, wait: Annotated[float, Field(ge=0)] = 0) -> ToolResult:
    """Get a background command's new output, after waiting up to wait seconds for it to end."""
    command = _find(context, id)
    await command.wait(min(wait, MAX_TIMEOUT))
    return _status_report(id, command)


@tool(risk=ToolRisk.LOW, reads_only=lambda arguments: False)
async def background_stop(id: int, context: ToolContext) -> ToolResult:
    """Stop a background command and all that it started."""
    command = _find(context, id)
    had_ended = command.status is not None
    await command.stop()
    if had_ended:
        return ToolResult(_status_report(id, command).text)
    return ToolResult(_with_notes(command.take_output(), f"[Background command {id} was stopped.]"))


async def run_shown(context: ToolContext, argv: Sequence[str], timeout: float) -> Finished:
    """Run a program for a call, showing its output live. An interrupt keeps the output so far."""
    command = Command(context.launch(argv), context.show)
    try:
        return await command.finish(timeout)
    except asyncio.CancelledError:
        context.partial = command.take_output()
        raise


async def _start(context: ToolContext, line: str) -> ToolResult:
    commands = context.workspace.background
    if sum(command.status is None for command in commands.values()) >= MAX_BACKGROUND:
        raise ToolError(
            f"{MAX_BACKGROUND} commands are already running in the background. Stop one with background_stop."
        )
    number = len(commands) + 1
    # With `wait`, a line that ends in `&` lasts as long as the process that it started.
    commands[number] = command = Command(context.launch(shell_argv(f"trap wait EXIT; {line}")))
    context.partial = usage = f"[Use background_output(id={number}, wait=SECONDS) and background_stop(id={number}).]"
    ended = await command.wait(START_SECONDS)
    report = _status_report(number, command)
    return report if ended else ToolResult(f"{report.text}\n{usage}")


def _find(context: ToolContext, number: int) -> Command:
    commands = context.workspace.background
    if number not in commands:
        running = ", ".join(str(number) for number, command in commands.items() if command.status is None)
        raise ToolError(f"There is no background command {number}. Running now: {running or 'none'}.")
    return commands[number]


def _status_report(number: int, command: Command) -> ToolResult:
    state = "is running" if command.status is None else f"ended with exit status {command.status}"
    return ToolResult(_with_notes(command.take_output(), f"[Background command {number} {state}.]"), not command.status)


def _with_notes(output: str, *notes: str) -> str:
    return "\n".join(filter(None, [output.rstrip(), *notes])) if notes else output
