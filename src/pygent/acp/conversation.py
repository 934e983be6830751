"""One session, as an editor sees it."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from acp import Client, RequestError, schema

from pygent.acp.options import config_options, mode_state
from pygent.acp.translate import Update, block, command_output, commands_update, diffs, update_for, usage_update
from pygent.config.settings import Settings
from pygent.core.attachments import Attachment
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.errors import UsageError
from pygent.events import Event, MessageSent, ReplyFinished, Result, ToolCalled, events_from_history
from pygent.messages import printable
from pygent.runtime import Agent
from pygent.slash import table
from pygent.slash.command import StartTurn, TextUI


@dataclass(frozen=True)
class _Marker(Event):
    """A marker in the event queue, to learn when the editor has been sent every earlier event."""

    reached: asyncio.Event = field(default_factory=asyncio.Event)


class Conversation:
    """An agent whose events and questions go to an editor.

    Attributes:
        id: The editor's name for it. It stays the same when `/clear` or `/resume` gives the agent another session.
    """

    def __init__(self, editor: Client, settings: Settings, resume: str | bool = False) -> None:
        self.agent = Agent(settings, approval_callback=self._approve, resume=resume)
        self.agent.warm()
        self.id = self.agent.session.id
        self._editor = editor
        self._models: list[str] = []
        self._known_status = self.agent.status  # The status that the editor was last told.
        self._known_commands: set[str] = set()
        self._known_calls: set[str] = set()
        self._cancelled = False
        self._opening: asyncio.Task[None] | None = None

    @property
    def modes(self) -> schema.SessionModeState:
        """The current mode, and those on offer."""
        return mode_state(self.agent)

    async def open(self) -> list[schema.SessionConfigOptionSelect]:
        """Start plugins and servers in the background, and return the options that the user can choose from."""
        self._models = await self.agent.list_models()
        self._opening = self._opening or asyncio.create_task(self._start_extensions())
        return config_options(self.agent, self._models)

    def set_mode(self, name: str) -> None:
        """Apply the mode that the user chose in the editor."""
        self.agent.set_mode(name)
        self._known_status = self.agent.status

    async def set_option(self, option: str, value: str) -> list[schema.SessionConfigOptionSelect]:
        """Apply the value that the user chose for an option, and return all options."""
        match option:
            case "model":
                await self.agent.set_model(value)
            case "effort":
                self.agent.set_effort(value)
            case "mode":
                self.agent.set_mode(value)
            case _:
                raise UsageError(f'There is no option "{option}". Choose from: mode, model, effort.')
        self._known_status = self.agent.status
        return config_options(self.agent, self._models)

    async def send_history(self) -> None:
        """Send the conversation so far."""
        for event in events_from_history(self.agent.session.messages):
            if update := update_for(event, self.agent.settings.root):
                await self._send(update)
        await self._send_usage()

    async def run(self, text: str, attachments: Sequence[Attachment]) -> Result:
        """Run one turn, or a slash command."""
        self._cancelled = False
        ui = TextUI()
        start = await table.submit(self.agent, ui, text, attachments)
        for output, _level in ui.messages:
            await self._send(command_output(output))
        if start and not self._cancelled:
            return await self._run_turn(start)
        for event in [] if self.agent.busy else self.agent.pending_events():
            await self._show(event)
        await self._send_changes()
        await self._send_usage()
        return Result("interrupted" if self._cancelled else "finished", "", self.id)

    def cancel(self) -> None:
        """Interrupt the turn, or keep it from starting if its slash command is still running."""
        self._cancelled = True
        self.agent.interrupt()

    async def _run_turn(self, start: StartTurn) -> Result:
        earlier_checkpoints = len(self.agent.session.checkpoints)
        async with aclosing(self.agent.stream(start.message)) as stream:  # type: ignore[type-var]
            async for event in stream:
                if isinstance(event, _Marker):
                    event.reached.set()
                elif not isinstance(event, MessageSent):  # The editor has shown it.
                    await self._show(event)
        assert isinstance(event, Result)
        if event.stop_reason == "refusal":  # The protocol says that a refused prompt leaves the conversation.
            for prompt in self.agent.session.checkpoints[earlier_checkpoints:][:1]:
                await self.agent.rewind(prompt, files=False, conversation=True)
        return event

    async def _start_extensions(self) -> None:
        with suppress(Exception):  # The first turn hits the same failure, and reports it.
            await self.agent.open()
            await self._send_changes()

    async def _show(self, event: Event) -> None:
        if isinstance(event, ToolCalled):
            self._known_calls.add(event.id)
        if update := update_for(event, self.agent.settings.root):
            await self._send(update)
        if isinstance(event, ReplyFinished | Result):
            await self._send_usage()
        await self._send_changes()

    async def _send_changes(self) -> None:
        """Tell the editor about changes that it did not make. An MCP server's prompts can arrive at any time."""
        known = self._known_status
        status = self.agent.status
        self._known_status = status
        if status.mode != known.mode:
            await self._send(schema.CurrentModeUpdate(current_mode_id=status.mode))
        if (status.mode, status.model, status.effort) != (known.mode, known.model, known.effort):
            await self._send(schema.ConfigOptionUpdate(config_options=[*config_options(self.agent, self._models)]))
        commands = table.commands(self.agent)
        if commands.keys() != self._known_commands:
            self._known_commands = set(commands)
            await self._send(commands_update(commands.values()))

    async def _send_usage(self) -> None:
        if update := usage_update(self.agent.status):
            await self._send(update)

    async def _send(self, update: Update) -> None:
        await self._editor.session_update(session_id=self.id, update=update)

    async def _approve(self, request: ApprovalRequest) -> Decision:
        marker = _Marker()
        self.agent.emit(marker)
        await marker.reached.wait()
        choices = _choices(request)
        shown = diffs(request.changes) + ([block(request.command, "sh")] if request.command else [])
        call = schema.ToolCallUpdate(tool_call_id=request.id, raw_input=request.arguments, content=[*shown] or None)
        if request.id not in self._known_calls:  # It is pygent's own question, such as about a paid model.
            call.title = printable(f"{request.name}: {request.reason}")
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
