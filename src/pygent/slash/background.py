"""The command that lists, reads and stops background commands."""

import re

from pygent.errors import UsageError
from pygent.runtime import Agent
from pygent.slash.command import UI, command
from pygent.workspace.process import BackgroundStatus

NONE_STARTED = "The agent has started no background commands."
_ANNOUNCED = re.compile(
    r"(?i)https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?]):(\d{2,5})\b"
    r"|listening (?:on|at) (?:port |\S*:)(\d{2,5})\b"
)


@command("ps", "[ID | stop ID]", during_turn=True)
async def ps(agent: Agent, ui: UI, text: str) -> None:
    """List the background commands, read one, or stop one."""
    named = re.fullmatch(r"(stop\s+)?(\d{1,9})", text)
    if named and named[1]:
        await agent.stop_background(int(named[2]))
        ui.notify(f"Background command {named[2]} has ended.")
    elif named:
        ui.notify(agent.background_output(int(named[2])).rstrip() or "It has printed nothing.")
    elif text:
        raise UsageError("Write /ps to list the background commands, /ps 1 to read one, or /ps stop 1.")
    else:
        rows = [f"{one.id}  {one.line} · {describe(one, ports_of(agent, one))}" for one in agent.background_commands]
        ui.notify("\n".join(rows) or NONE_STARTED)


def ports_of(agent: Agent, background: BackgroundStatus) -> list[int]:
    """The ports that the sandbox forwards for a command, or else those that it says it serves."""
    if background.ports:
        return sorted(background.ports.values())
    announced = _ANNOUNCED.findall(agent.background_output(background.id))
    return sorted({int(in_address or in_words) for in_address, in_words in announced})


def describe(background: BackgroundStatus, ports: list[int]) -> str:
    """A command's state in a few words."""
    if background.status is None:
        return " · ".join(["running", *(f"port {port}" for port in ports[:3])])
    return f"ended with status {background.status}" if background.status else "ended"
