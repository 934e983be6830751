"""Hooks: the user's commands and plugins' functions that run at events, and may block them."""

import asyncio
import json
import re
import shlex
import tempfile
from dataclasses import replace
from functools import partial

from pygent.config.scripts import check_scripts
from pygent.config.secrets import redact
from pygent.config.settings import HookSettings, Settings
from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.errors import PygentError, UsageError, explain
from pygent.events import Notice
from pygent.extensions.decorators import BlockedError, Hook
from pygent.extensions.tool_names import unknown_tool
from pygent.messages import Json, UserMessage
from pygent.tools.base import invoke
from pygent.tools.context import ToolResult
from pygent.workspace import process
from pygent.workspace.environment import command_environment

MAX_CHARACTERS = 10_000
MAX_RESTARTS = 3


class Hooks(Feature):
    """Runs the hooks of each event, in order.

    Attributes:
        hooks: Those of the config, then those that plugins add.
    """

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self.hooks = [_from_config(entry, parts.settings) for entry in parts.settings.hooks]
        self._named: set[Hook] = set()
        self._started_session = ""
        self._restarts = 0
        self._ended = False

    def applies_to(self, tool: str) -> bool:
        """Return whether any hook runs before or after a tool's calls."""
        return any(_is_for(hook, tool) for hook in self.hooks if hook.event.endswith("_tool"))

    async def start(self) -> None:
        """Check the tool names in hooks, now that plugins have added theirs. A misspelt guard would never run."""
        for hook in self.hooks:
            if problem := unknown_tool(
                self.parts, f"The {hook.event} hook `{hook.name}`", (hook.match or "").split("|")
            ):
                self.parts.emit(Notice(problem, "warning"))

    async def before_turn(self, turn: Turn) -> None:
        """Run `session_start` at a session's first turn in this process."""
        self._restarts = 0
        self._ended = False
        if self._started_session != self.parts.session.id:
            self._started_session = self.parts.session.id
            try:
                self._tell_model(await self._fire("session_start", resumed=bool(self.parts.session.messages)))
            except BlockedError:
                self._started_session = ""
                self.parts.inbox.clear()
                raise

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Run `user_message`. A blocked message is never added to the conversation."""
        if not message.automatic:
            self._tell_model(await self._fire("user_message", text=message.text))
        return message

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Run `before_tool` and `after_tool`."""
        call = {"tool": action.call.name, "arguments": action.call.arguments, "paths": action.targets("write")}
        before = await self._fire("before_tool", **call)
        result = await call_next()
        try:
            after = await self._fire("after_tool", **call, ok=result.ok, output=result.text)
        except BlockedError as blocked:
            after = f"The call ran. {blocked}"
            result = replace(result, ok=False)
        return replace(result, text="\n".join(filter(None, [result.text, before, after])))

    async def after_step(self, turn: Turn) -> None:
        """Run `turn_end` when the model is done. A hook that blocks makes the model continue, a few times at most."""
        if turn.reply.tool_calls or self.parts.inbox:
            return
        try:
            self._ended = True
            await self._end(turn)
        except BlockedError as blocked:
            if self._restarts < MAX_RESTARTS:
                self._restarts = self._restarts + 1
                self._ended = False
                self._tell_model(str(blocked))
            else:
                self.parts.emit(Notice(f"Stopping after {MAX_RESTARTS} more tries. {blocked}", "warning"))

    async def after_turn(self, turn: Turn) -> None:
        """Run `turn_end` for a turn that failed or reached a limit. An interrupt does not wait for hooks."""
        if not self._ended and turn.status != "interrupted":
            try:
                await self._end(turn)
            except BlockedError as blocked:
                self.parts.emit(Notice(str(blocked), "warning"))

    async def _end(self, turn: Turn) -> None:
        await self._fire("turn_end", status=turn.status, text=turn.reply.text, files_changed=sorted(turn.files_changed))

    def _tell_model(self, text: str) -> None:
        if text:
            self.parts.inbox.append(UserMessage(redact(text, self.parts.settings), automatic=True))

    async def _fire(self, event: str, **details: object) -> str:
        """Run an event's hooks and return their output, or raise `BlockedError`."""
        payload = {"event": event, "session_id": self.parts.session.id, "root": str(self.parts.settings.root)} | details
        said = []
        for hook in self.hooks:
            if hook.event == event and ("tool" not in details or _is_for(hook, str(details["tool"]))):
                said.append(await self._run(hook, json.loads(json.dumps(payload))))
        return "\n".join(filter(None, said))

    async def _run(self, hook: Hook, payload: Json) -> str:
        try:
            async with asyncio.timeout(hook.timeout):
                said = await invoke(hook.function, payload)
        except BlockedError as blocked:
            raise BlockedError(f"The {hook.event} hook blocked it: {str(blocked) or hook.name}") from None
        except (Exception, SystemExit) as error:
            cause = f"it took over {hook.timeout} s." if isinstance(error, TimeoutError) else explain(error)
            problem = f"The {hook.event} hook `{hook.name}` failed: {cause}"
            if hook not in self._named:
                self._named.add(hook)
                self.parts.emit(Notice(problem, "warning"))
            if hook.event == "before_tool":  # A broken guard must not let calls through.
                raise BlockedError(f"{problem} The call did not run.") from None
            return ""
        text = said.strip()[:MAX_CHARACTERS] if isinstance(said, str) else ""
        return text and f"[From the {hook.event} hook:]\n{text}"


def _is_for(hook: Hook, tool: str) -> bool:
    return re.fullmatch(hook.match or ".*", tool) is not None


def _from_config(entry: HookSettings, settings: Settings) -> Hook:
    match = None if entry.match == "*" else entry.match
    try:
        re.compile(match or "")
    except re.error as error:
        raise UsageError(f'hooks: match "{match}" is not a regular expression ({error}). Try "shell|git".') from None
    return Hook(partial(_run_command, entry, settings), entry.command[:80], entry.event, match)


async def _run_command(entry: HookSettings, settings: Settings, payload: Json) -> str:
    await asyncio.to_thread(check_scripts, entry.command, settings)
    with tempfile.NamedTemporaryFile("r", errors="replace") as errors:  # `process.run` merges stderr into stdout.
        script = f"exec 2>{shlex.quote(errors.name)}\n{entry.command}"
        launch = process.Launch(process.shell_argv(script), settings.root, command_environment(settings))
        finished = await process.run(launch, entry.timeout, stdin=f"{json.dumps(payload)}\n".encode())
        reason = errors.read(MAX_CHARACTERS).strip()
    match finished.status:
        case 0:
            return finished.output.strip()
        case 2:
            raise BlockedError(reason or finished.output.strip()[:MAX_CHARACTERS])
        case None:
            raise PygentError(f"it timed out after {entry.timeout:g} s. Fix it, or raise its `timeout`.")
        case status:
            raise PygentError(f"it exited with {status}. {reason}".strip())
