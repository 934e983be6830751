"""One session, as an editor sees it."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from acp import Client, RequestError, schema

from pygent.acp.translate import Update, block, commands_update, diffs, update_for
from pygent.config.settings import MODES, Settings
from pygent.core.action import Action
from pygent.core.parts import Feature, Parts, Proceed, Turn
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.errors import UsageError, did_you_mean
from pygent.events import Event, MessageSent, Result, ToolFinished, retell
from pygent.extensions.slash import expand_command
from pygent.messages import UserMessage, printable
from pygent.runtime import Agent
from pygent.tools.context import ToolResult
from pygent.workspace.changes import FileChange

_MODES = {
    "plan": "Reads, and changes nothing.",
    "ask": "Asks before edits and commands.",
    "edits": "Edits files; asks before commands.",
    "auto": "Edits files, and runs commands in the sandbox.",
    "unrestricted": "Runs everything unasked.",
}


@dataclass(frozen=True)
class _Marker(Event):
    """Goes through the event queue, to learn when the editor has been told all that came before."""

    reached: asyncio.Event = field(default_factory=asyncio.Event)


class _Written(Feature):
    """Keeps what each call wrote until the editor is told, since it wants whole files and not a diff."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self.changes: dict[str, Sequence[FileChange]] = {}

    async def around_call(self, turn: Turn, action: Action, proceed: Proceed) -> ToolResult:
        result = await proceed()
        if action.proposal:
            self.changes[action.call.id] = action.proposal.changes
        return result


class Conversation:
    """An agent whose events and questions go to an editor."""

    def __init__(self, editor: Client, settings: Settings, resume: str | bool = False) -> None:
        self.agent = Agent(settings, approval_callback=self._approve, resume=resume)
        self.id = self.agent.parts.session.id
        self._editor = editor
        self._written = _Written(self.agent.parts)
        self.agent.parts.features.append(self._written)
        self.agent.parts.provider.warm()
        self._told_mode = self.agent.parts.gate.mode
        self._told_commands: set[str] = set()
        self._cancelled = False
        self._opening = asyncio.create_task(self._open())

    @property
    def modes(self) -> schema.SessionModeState:
        """The mode, and those that the config lets the session take."""
        permissions = self.agent.parts.settings.permissions
        offered = MODES if permissions.session_override_allowed else MODES[: MODES.index(permissions.mode) + 1]
        available = [schema.SessionMode(id=mode, name=mode.title(), description=_MODES[mode]) for mode in offered]
        return schema.SessionModeState(current_mode_id=self.agent.parts.gate.mode, available_modes=available)

    def set_mode(self, name: str) -> None:
        """Take the mode that the user chose in the editor."""
        if name not in MODES:
            raise UsageError(f'There is no mode "{name}".{did_you_mean(name, MODES)}')
        self.agent.parts.gate.set_mode(name)
        self._told_mode = name

    async def retell(self) -> None:
        """Send the conversation so far."""
        for event in retell(self.agent.parts.session.messages):
            await self._show(event)

    async def run(self, message: UserMessage) -> Result:
        """Do one turn, or a slash command."""
        self._cancelled = False
        text = await expand_command(self.agent, message.text)
        if text is None or self._cancelled:
            while not (self.agent.busy or self.agent.parts.events.empty()):
                await self._show(self.agent.parts.events.get_nowait())
            return Result("interrupted" if self._cancelled else "finished", "", self.id)
        async with aclosing(self.agent.stream(replace(message, text=text))) as stream:  # type: ignore[type-var]
            async for event in stream:
                if isinstance(event, _Marker):
                    event.reached.set()
                elif not isinstance(event, MessageSent):  # The editor has shown it.
                    await self._show(event)
        assert isinstance(event, Result)
        return event

    def cancel(self) -> None:
        """End the turn, or keep it from starting if its slash command is still at work."""
        self._cancelled = True
        self.agent.interrupt()

    async def _open(self) -> None:
        """Start plugins and servers while the user types, and offer their commands."""
        with suppress(Exception):  # The first turn meets the same failure, and reports it.
            await self.agent.open()
            await self._offer_commands()

    async def _offer_commands(self) -> None:
        if (commands := self.agent.parts.commands).keys() != self._told_commands:
            self._told_commands = set(commands)
            await self._send(commands_update(commands.values()))

    async def _show(self, event: Event) -> None:
        changes = self._written.changes.pop(event.id, ()) if isinstance(event, ToolFinished) else ()
        if update := update_for(event, self.agent.parts.settings.root, changes):
            await self._send(update)
        if (mode := self.agent.parts.gate.mode) != self._told_mode:
            self._told_mode = mode
            await self._send(schema.CurrentModeUpdate(current_mode_id=mode))
        await self._offer_commands()  # A server's prompts arrive whenever it is ready.

    async def _send(self, update: Update) -> None:
        await self._editor.session_update(session_id=self.id, update=update)

    async def _approve(self, request: ApprovalRequest) -> Decision:
        self.agent.parts.emit(marker := _Marker())
        await marker.reached.wait()
        choices = _choices(request)
        shown = diffs(request.changes) + ([block(request.command, "sh")] if request.command else [])
        call = schema.ToolCallUpdate(tool_call_id=request.id, raw_input=request.arguments, content=[*shown] or None)
        try:
            answer = await self._editor.request_permission(
                session_id=self.id, tool_call=call, options=[option for option, _ in choices]
            )
        except RequestError as error:
            return Decision(approved=False, reason=f"the editor could not ask ({error})")
        chosen = answer.outcome.option_id if isinstance(answer.outcome, schema.AllowedOutcome) else None
        return next((decision for option, decision in choices if option.option_id == chosen), Decision(approved=False))


def _choices(request: ApprovalRequest) -> list[tuple[schema.PermissionOption, Decision]]:
    def option(kind: schema.PermissionOptionKind, name: str) -> schema.PermissionOption:
        return schema.PermissionOption(option_id=kind, name=printable(name), kind=kind)

    choices = [(option("allow_once", "Allow"), Decision(approved=True))]
    if request.offers_edits:
        choices.append((option("allow_always", "Allow edits in this session"), Decision(True, allow_edits=True)))
    elif request.rules:
        name = f"Allow {', '.join(request.rules)} in this session"
        choices.append((option("allow_always", name), Decision(True, rules=request.rules)))
    return [*choices, (option("reject_once", "Refuse"), Decision(approved=False))]
