"""The step debugger on the console. It talks to the terminal itself, so pipes in and out keep working."""

import asyncio
import os
import select
import sys
from contextlib import suppress

from pygent.errors import UsageError
from pygent.events import Notice
from pygent.extensions.stops import Resume, Stop, read_arguments
from pygent.messages import printable
from pygent.runtime import Agent

TERMINAL = "/dev/tty"
HINTS = {"arguments": " JSON", "result": " TEXT", "checkpoint": " [NAME]"}


def attach_console(agent: Agent) -> None:
    """Handle the agent's breakpoints, if it has any, at the terminal.

    Raises:
        UsageError: Flags ask for breakpoints, and there is no terminal.
    """
    debug = agent.settings.debug
    origins = agent.settings.provenance.origins
    if not (debug.breakpoints or debug.step):
        return
    try:
        agent.debug_callback = _Console(agent, os.open(TERMINAL, os.O_RDONLY)).ask
    except OSError:
        if "command line" in (origins.get("debug.step"), origins.get("debug.breakpoints")):
            raise UsageError(
                "--break and --step need a terminal. In a script, use Agent(debug_callback=...)."
            ) from None
        agent.emit(Notice("There is no terminal, so the stops in [debug] are skipped.", "warning"))


class _Console:
    def __init__(self, agent: Agent, terminal: int) -> None:
        self._agent = agent
        self._terminal = terminal

    async def ask(self, stop: Stop) -> Resume:
        """Show a stop, and read commands until one resumes the run."""
        await asyncio.sleep(0.01)  # Let the output that led to the stop print first.
        _tell(f"\n{stop.text}\n── {stop.title} ──\n")
        menu = " · ".join(f"{key} {name}{HINTS.get(name, '')}" for key, name in stop.choices.items())
        while True:
            _tell(f"{menu}\n(debug) ")
            line = await self._read_line()
            word, _, rest = (line.strip() or "s" if line else "q").partition(" ")
            try:
                if resume := await self._do(stop, stop.choices.get(word, word), rest.strip()):
                    return resume
            except UsageError as error:
                _tell(f"{error}\n")

    async def _do(self, stop: Stop, choice: str, text: str) -> Resume | None:
        match choice if choice in stop.choices.values() else None:
            case "continue" | "step" | "skip" | "retry" as move:
                return Resume(move)
            case "arguments":
                return Resume("step", arguments=read_arguments(text))
            case "result" if text:
                return Resume("step", result=text.replace("\\n", "\n"))
            case "result":
                raise UsageError(r"Give the new result after the r. \n starts a new line.")
            case "checkpoint":
                stop.checkpoint(text or stop.title)
                _tell("Checkpoint made. /rewind in the app goes back to it.\n")
            case "interrupt":
                self._agent.interrupt()
                await asyncio.Event().wait()
            case _:
                raise UsageError(f'"{choice}" is not a command at this stop.')
        return None

    async def _read_line(self) -> str:
        """Read a line, or an empty string at the end of input. It polls in a thread: kqueue cannot watch /dev/tty."""
        while not (await asyncio.to_thread(select.select, [self._terminal], [], [], 0.2))[0]:
            pass
        with suppress(OSError):  # The terminal is gone.
            return os.read(self._terminal, 1 << 16).decode(errors="replace")
        return ""


def _tell(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)
