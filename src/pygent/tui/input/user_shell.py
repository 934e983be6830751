"""Runs a command that the user typed after "!". It needs no approval."""

import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from pygent.errors import explain
from pygent.events import ToolCalled, ToolFinished, ToolOutput, ToolStarted
from pygent.messages import ToolRisk
from pygent.tui.drawing.calls import LIVE_CHARACTERS
from pygent.workspace.environment import command_environment
from pygent.workspace.process import Launch, run, shell_argv

if TYPE_CHECKING:
    from pygent.config.settings import Settings
    from pygent.tui.presenter import Presenter

TIMEOUT = 3600


async def run_user_shell(
    line: str, settings: "Settings", presenter: "Presenter", share: Callable[[str], None] | None
) -> None:
    """Run a command line in the project, with its output live in the conversation. `share` gets it at the end."""
    call_id = secrets.token_hex(6)
    began = time.monotonic()
    name = "!" if share else "!!"
    call = presenter.add_call(ToolCalled(call_id, name, {"command": line}, ToolRisk.HIGH), by_user=True)
    presenter.show(ToolStarted(call_id))
    launch = Launch(shell_argv(line), settings.root, command_environment(settings))
    output = None
    ending = "[Interrupted.]"
    try:
        finished = await run(launch, TIMEOUT, lambda text: presenter.show(ToolOutput(call_id, text)))
        output = finished.output
        if finished.status is None:
            ending = f"[Timed out after {TIMEOUT} s.]"
        else:
            ending = f"[Exit status {finished.status}.]" if finished.status else ""
    except (OSError, ValueError) as error:
        ending = explain(error)
    finally:
        if output is None:  # The live output may begin in the middle of a line, and so of a secret.
            output = call.live.partition("\n")[2] if len(call.live) >= LIVE_CHARACTERS else call.live
        output = f"{output.rstrip()}\n{ending}".strip("\n")
        presenter.show(ToolFinished(call_id, name, not ending, output, seconds=time.monotonic() - began))
        if share:
            share(output or "[No output.]")
