"""Runs a command that the user typed after "!". It needs no approval, and the model does not see it."""

import secrets
import time
from typing import TYPE_CHECKING

from pygent.errors import explain
from pygent.events import ToolCalled, ToolFinished, ToolOutput, ToolStarted
from pygent.messages import ToolRisk
from pygent.workspace.environment import command_environment
from pygent.workspace.process import Launch, run, shell_argv

if TYPE_CHECKING:
    from pygent.config.settings import Settings
    from pygent.tui.presenter import Presenter

TIMEOUT = 3600


async def run_user_shell(line: str, settings: "Settings", presenter: "Presenter") -> None:
    """Run a command line in the project, with its output live in the conversation."""
    call_id = secrets.token_hex(6)
    began = time.monotonic()
    call = presenter.add_call(ToolCalled(call_id, "!", {"command": line}, ToolRisk.HIGH), by_user=True)
    presenter.show(ToolStarted(call_id))
    launch = Launch(shell_argv(line), settings.root, command_environment(settings))
    ending = "[Interrupted.]"
    try:
        status = (await run(launch, TIMEOUT, lambda text: presenter.show(ToolOutput(call_id, text)))).status
        ending = "" if status == 0 else f"[Exit status {status}.]" if status else "[Stopped after an hour.]"
    except (OSError, ValueError) as error:
        ending = explain(error)
    finally:
        output = f"{call.output.rstrip()}\n{ending}".strip("\n")
        presenter.show(ToolFinished(call_id, "!", not ending, output, seconds=time.monotonic() - began))
