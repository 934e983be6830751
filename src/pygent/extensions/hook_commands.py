"""Runs a hook that is a command line, and reads its answer from its exit status and output."""

import asyncio
import json
import re
import shlex
import tempfile
from dataclasses import dataclass, field, replace
from functools import partial

from pygent.config.scripts import check_scripts
from pygent.config.settings import HookSettings, Settings
from pygent.config.trust import file_digest
from pygent.errors import PygentError, UsageError
from pygent.extensions.decorators import Hook
from pygent.messages import Json
from pygent.other_agents.claude_hooks import HookReply, ImportedHook, hook_environment, parse_reply
from pygent.workspace import process
from pygent.workspace.environment import command_environment

MAX_CHARACTERS = 10_000


class HookFailedError(PygentError):
    """A hook's command ran, but timed out or gave no answer that can be used."""


@dataclass(frozen=True)
class CommandHook(Hook):
    """A hook from the settings. `imported` is set if it is from another agent's."""

    imported: ImportedHook | None = field(default=None, compare=False)


def from_settings(entry: HookSettings, settings: Settings) -> CommandHook:
    """Return the hook that runs an entry's command. Raises a `UsageError` if its `match` is not valid."""
    match = None if entry.match == "*" else entry.match
    try:
        re.compile(match or "")
    except re.error as error:
        raise UsageError(f'hooks: match "{match}" is not a regular expression ({error}). Try "shell|git".') from None
    imported = entry if isinstance(entry, ImportedHook) else None
    return CommandHook(partial(_run, entry, settings), entry.command[:80], entry.event, match, imported=imported)


async def _run(entry: HookSettings, settings: Settings, payload: Json) -> HookReply:
    await asyncio.to_thread(_check_scripts, entry, settings)
    imported = entry if isinstance(entry, ImportedHook) else None
    folder = (imported and imported.folder) or settings.root
    environment = command_environment(settings) | hook_environment(folder)
    with tempfile.NamedTemporaryFile("r", errors="replace") as errors:  # `process.run` merges stderr into stdout.
        script = f"exec 2>{shlex.quote(errors.name)}\n{entry.command}"
        launch = process.Launch(process.shell_argv(script), folder, environment)
        finished = await process.run(launch, entry.timeout, stdin=f"{json.dumps(payload)}\n".encode())
        reason = errors.read(MAX_CHARACTERS).strip()
    output = finished.output.strip()
    reply = parse_reply(output)
    match finished.status:
        case None:
            raise HookFailedError(f"it timed out after {entry.timeout:g} s. Fix it, or raise its `timeout`.")
        case 2:
            reason = (reply and reply.reason) or reason or output
            return replace(reply or HookReply(), decision="block", reason=reason)
        case 0:
            return reply or HookReply(context="" if imported and not imported.output_is_context else output)
        case _ if reply and (imported or reply.decision == "block"):
            return reply
        case status:
            raise HookFailedError(f"it exited with {status}. {reason}".strip())


def _check_scripts(entry: HookSettings, settings: Settings) -> None:
    if not isinstance(entry, ImportedHook):
        check_scripts(entry.command, settings)
        return
    for path, digest in entry.scripts.items():
        if file_digest(path) != digest:
            name = path.relative_to(settings.root)
            raise PygentError(f"{name} changed since you trusted it. Review it, run `pygent trust`, and start again.")
