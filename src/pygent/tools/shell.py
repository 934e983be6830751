"""Tools that run commands, in the foreground and in the background."""

import asyncio
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from pygent.errors import ToolError
from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect
from pygent.workspace.process import Command, Finished, Launch, shell_argv

MAX_TIMEOUT = 3600
MAX_BACKGROUND = 16
MAX_COMMAND_BYTES = 120_000  # Linux takes no argument over 128 KiB.
START_SECONDS = 0.5  # Long enough for a command that fails to start to report it.
ANSWER_SECONDS = 5  # For a program in a terminal to finish, or to answer what was typed.
# The line travels in the environment. In the shell's arguments, `pgrep -f` and `pkill -f` would match it.
_LINE = "_PYGENT_LINE"
_RUN_LINE = f'eval "unset {_LINE}; ${_LINE}"'


async def _assess(arguments: Json, context: ToolContext) -> Assessment:
    command = arguments["command"]
    if "\0" in command:
        raise ToolError("A command cannot contain a NUL character.")
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Write it to a file, and run that.")
    if folder := _folder(context, arguments["workdir"]):
        command = f"cd {folder} && {command}"
    inside = not arguments["outside_sandbox"]
    return Assessment(ToolRisk.HIGH, (Effect("shell", command),), sandboxable=inside, may_only_read=inside)


async def _assess_input(arguments: Json, context: ToolContext) -> Assessment:
    """Input can make a program do all that it has the rights for, so its sandbox decides."""
    sandbox = _find(context, arguments["id"]).launch.monitor.sandbox
    return Assessment(ToolRisk.LOW if sandbox == "read-only" else ToolRisk.HIGH, sandboxable=sandbox == "writable")


@tool(assessor=_assess)
async def shell(
    command: str,
    context: ToolContext,
    timeout: Annotated[float, Field(gt=0)] = 120,
    background: bool = False,
    outside_sandbox: bool = False,
    workdir: str | None = None,
    tty: bool = False,
) -> ToolResult:
    """Run a bash command in the project root. timeout is in seconds. Use background for servers, tty to type input."""
    folder = _folder(context, workdir)
    script = f"cd {folder} || exit; {command}" if folder else command
    if background or tty:
        if len(_running(context)) >= MAX_BACKGROUND:
            raise ToolError(
                f"{MAX_BACKGROUND} commands are already running in the background. Stop one with background_stop."
            )
        # With `wait`, a line that ends in `&` lasts as long as the process that it started.
        launch = replace(await _launch(context, f"trap wait EXIT; {script}"), tty=tty)
        return await _start(context, command, launch, START_SECONDS if background else min(timeout, ANSWER_SECONDS))
    timeout = min(timeout, MAX_TIMEOUT)
    finished = await _finish(context, await _launch(context, script), timeout)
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
    notes = [*command.launch.monitor.take_notes(), f"[Background command {id} was stopped.]"]
    return ToolResult(_with_notes(command.take_output(), *notes))


@tool(assessor=_assess_input, deferred=True)
async def background_input(id: int, text: str, context: ToolContext) -> ToolResult:
    r"""Type into a command that was started with tty, and get its answer. \n is Enter, \u0003 is Ctrl+C."""
    command = _find(context, id)
    if not command.launch.tty:
        raise ToolError(f"Background command {id} takes no input. Start it again with tty=true.")
    was_typed = await command.type(text, ANSWER_SECONDS)
    report = _status_report(id, command)
    return report if was_typed else ToolResult(f"{report.text}\n[It did not read all the input.]", ok=False)


async def run_shown(
    context: ToolContext, argv: Sequence[str], timeout: float, *, wrapper: Sequence[str] = ()
) -> Finished:
    """Run a program for a call, showing its output live. An interrupt keeps the output so far."""
    return await _finish(context, await asyncio.to_thread(context.launch, argv, wrapper=wrapper), timeout)


def _folder(context: ToolContext, workdir: str | None) -> str:
    """Return `workdir` as a word for `cd`, or an empty string for the project's root."""
    workspace = context.workspace
    if (path := workspace.resolve(workdir or ".")) == workspace.root:
        return ""
    if not os.path.isdir(path):
        raise ToolError(f"The workdir {workspace.name(path)} is not a folder. Give a path from the project's root.")
    return shlex.quote(os.path.join(".", workspace.name(path)))  # With `./`, `cd` ignores CDPATH and options.


async def _launch(context: ToolContext, script: str) -> Launch:
    launch = await asyncio.to_thread(context.launch, shell_argv(_RUN_LINE))
    return replace(launch, env={**launch.env, _LINE: script})


async def _finish(context: ToolContext, launch: Launch, timeout: float) -> Finished:
    command = Command(launch, context.show)
    try:
        return await command.finish(timeout)
    except asyncio.CancelledError:
        context.partial = command.take_output()
        raise


async def _start(context: ToolContext, line: str, launch: Launch, seconds: float) -> ToolResult:
    commands = context.workspace.background
    number = len(commands) + 1
    commands[number] = command = Command(launch, line=line)
    typing = f"background_input(id={number}, text=TEXT), " if launch.tty else ""
    usage = f"[Use {typing}background_output(id={number}, wait=SECONDS) and background_stop(id={number}).]"
    context.partial = usage
    ended = await command.wait(seconds)
    report = _status_report(number, command)
    return report if ended else ToolResult(f"{report.text}\n{usage}")


def _running(context: ToolContext) -> list[int]:
    return [number for number, command in context.workspace.background.items() if command.status is None]


def _find(context: ToolContext, number: int) -> Command:
    if number not in context.workspace.background:
        running = ", ".join(map(str, _running(context)))
        raise ToolError(f"There is no background command {number}. Running now: {running or 'none'}.")
    return context.workspace.background[number]


def _status_report(number: int, command: Command) -> ToolResult:
    state = "is running" if command.status is None else f"ended with exit status {command.status}"
    notes = [*command.launch.monitor.take_notes(), f"[Background command {number} {state}.]"]
    return ToolResult(_with_notes(command.take_output(), *notes), ok=not command.status)


def _with_notes(output: str, *notes: str) -> str:
    return "\n".join(filter(None, [output.rstrip(), *notes])) if notes else output
