"""`Agent`: every operation that a user has, for all front ends and for programs."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pygent.config.first_time import not_shown_before
from pygent.config.settings import MODES, Mode, Settings, parse_effort
from pygent.core.agent import BaseAgent
from pygent.core.attachments import Attachment, attach
from pygent.core.features.weakened_tests import note_weakened
from pygent.core.parts import PromptCommand, Turn
from pygent.core.permissions.approval import ApprovalCallback
from pygent.core.permissions.rule_store import RuleStore
from pygent.core.providers.base import Provider
from pygent.core.providers.discovery import choose_provider, known_models
from pygent.errors import UsageError, did_you_mean
from pygent.events import Notice, Result
from pygent.extensions import state
from pygent.extensions.stops import DebugCallback
from pygent.messages import Json, Usage, UserMessage
from pygent.prompter import QuestionCallback
from pygent.runtime.status import AgentStatus
from pygent.runtime.wiring import add_features, build_parts
from pygent.session.models import Entry, Session, describe_checkpoint
from pygent.session.storage import SessionStore
from pygent.session.usage import USAGE_RECORD, UsageCounter
from pygent.workspace.listing import list_files
from pygent.workspace.process import BackgroundStatus

if TYPE_CHECKING:
    from pygent.runtime.drafts import Drafts
    from pygent.workspace.undo.history import History, RecordedChange
    from pygent.workspace.undo.report import Report


class Agent(BaseAgent):
    """A coding agent for one project.

    An operation that changes the session, the files or the model raises a `UsageError` during a turn.

    Args:
        settings: By default, `Settings.load()`.
        approval_callback: Decides about calls that need approval. Without it they are refused.
        tools: More tools: functions, classes, or objects that have `@tool` methods.
        provider: A model of your own, in place of the configured one.
        resume: The id of a session to continue, or True for the latest.
        debug_callback: Decides what happens at the breakpoints in `settings.debug`. Without it nothing stops.

    Attributes:
        store: The project's sessions.
        features: The features that slash commands use. Front ends must not.

    Raises:
        UsageError: The settings are wrong, there is no model, or the session cannot be opened.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        approval_callback: ApprovalCallback | None = None,
        tools: Iterable[object] = (),
        provider: Provider | None = None,
        resume: str | bool = False,
        debug_callback: DebugCallback | None = None,
    ) -> None:
        settings = settings or Settings.load()
        self._has_own_provider = provider is not None
        provider, reason = (provider, "") if provider else choose_provider(settings)
        parts = build_parts(settings, provider, approval_callback)
        self.features = add_features(parts, debug_callback)
        super().__init__(parts)
        for source in tools:
            self.features.plugins.register(source, "Agent(tools=...)")
        for text in [*settings.provenance.notices, *not_shown_before(settings.root, settings.provenance.unsupported)]:
            self.emit(Notice(text, "warning"))
        self.store = SessionStore(settings)
        self._usage = UsageCounter()
        self.switch_session(resume)
        if reason and parts.provider is provider:
            self.emit(Notice(reason))

    @property
    def status(self) -> AgentStatus:
        """The session, model, mode and usage as they are now."""
        parts = self.parts
        self._usage.catch_up(parts.session)
        if self._usage.context_tokens is None:
            self._usage.context_tokens = self.features.compaction.context_usage().total()
        return AgentStatus(
            session_id=parts.session.id,
            model=parts.provider.model,
            mode=parts.gate.mode,
            context_window=parts.provider.context_window,
            usage=self._usage.total,
            queued=tuple(message.text for message in parts.inbox if not message.automatic),
            effort=parts.settings.llm.reasoning_effort,
            context_tokens=self._usage.context_tokens,
        )

    @property
    def settings(self) -> Settings:
        """The settings that the agent runs with."""
        return self.parts.settings

    @property
    def session(self) -> Session:
        """The current conversation."""
        return self.parts.session

    @cached_property
    def drafts(self) -> "Drafts":
        """The project's drafts. Those that are still working stop when the agent closes."""
        from pygent.runtime.drafts import Drafts

        drafts = Drafts(self.parts, lambda: self.features.chosen_model.name)
        self._cleanup.push_async_callback(drafts.close)
        return drafts

    @property
    def rules(self) -> RuleStore:
        """The permission rules."""
        return self.parts.gate.rule_store

    @property
    def approval_callback(self) -> ApprovalCallback | None:
        """Decides about calls that need approval."""
        return self.parts.gate.callback

    @approval_callback.setter
    def approval_callback(self, callback: ApprovalCallback | None) -> None:
        self.parts.gate.callback = callback

    @property
    def question_callback(self) -> QuestionCallback | None:
        """Answers the questions of the model and of MCP servers."""
        return self.parts.question_callback

    @question_callback.setter
    def question_callback(self, callback: QuestionCallback | None) -> None:
        self.parts.question_callback = callback

    @property
    def debug_callback(self) -> DebugCallback | None:
        """Decides what happens at a breakpoint."""
        return self.features.debugger.callback

    @debug_callback.setter
    def debug_callback(self, callback: DebugCallback | None) -> None:
        self.features.debugger.callback = callback

    def set_mode(self, mode: str) -> None:
        """Change the permission mode, also during a turn. Raises a `UsageError` if the config forbids that mode."""
        if mode not in MODES:
            raise UsageError(f'There is no mode "{mode}".{did_you_mean(mode, MODES)}')
        self.parts.gate.set_mode(mode)

    def set_effort(self, level: str | None) -> None:
        """Change the reasoning effort from the next request on. None means the model's default."""
        try:
            self.settings.llm.reasoning_effort = parse_effort(level)
        except ValueError as error:
            raise UsageError(f"Cannot set the effort: {error}.") from None

    async def set_model(self, name: str | None) -> None:
        """Switch to another model and keep the conversation. None means the configured model."""
        async with self._between_turns("Switching the model"):
            provider, _ = await asyncio.to_thread(choose_provider, self.settings, name)
            await self.parts.use_provider(provider)
            self.features.chosen_model.choose(name)

    async def list_models(self) -> list[str]:
        """The models to offer: those in the settings, each key's default, and what the servers in use list."""
        return await known_models(self.settings, self.parts.provider.model)

    def set_output_schema(self, schema: Json | None) -> None:
        """Require each turn's answer to be JSON that fits a JSON Schema. Raises a `UsageError` if it is not valid."""
        self.features.output_schema.set_schema(schema)

    @property
    def background_commands(self) -> list[BackgroundStatus]:
        """The commands that the model started in the background, including those that have ended."""
        return self.features.background.statuses()

    def background_output(self, number: int) -> str:
        """The end of a background command's output. The model can still read all that is new."""
        return self.features.background.output(number)

    async def stop_background(self, number: int) -> None:
        """Stop a background command, also during a turn. The model is told."""
        await self.features.background.stop(number)

    def warm(self) -> None:
        """Begin the model's slow set-up in the background, while the user types."""
        self.parts.provider.warm()

    async def wait_for_servers(self, timeout: float | None = None) -> None:
        """Wait until each MCP server is ready or has failed. A notice names those that take longer than `timeout`."""
        await self.features.mcp.settle(timeout)

    def tool_table(self, *, counts: bool) -> str:
        """A table of the tools with their risk and source, and optionally how often each was called and failed."""
        return self.features.tool_counts.table(counts=counts)

    async def prompt_commands(self, wanted: str = "") -> Mapping[str, PromptCommand]:
        """The slash commands that files, plugins and servers add. It waits for the MCP server that `wanted` names."""
        await self.open()
        await self.features.mcp.await_prompts(wanted)
        return self.known_prompt_commands

    @property
    def known_prompt_commands(self) -> Mapping[str, PromptCommand]:
        """Those of `prompt_commands` that have been loaded so far."""
        return self.parts.commands

    def list_files(self) -> list[str]:
        """The project's files, for completing a mention. This blocks."""
        return list_files(self.parts.workspace)

    async def build_message(self, text: str, attachments: Sequence[Attachment] = ()) -> UserMessage:
        """Build a user's message. Its attachments must pass the read rules and size limits, and are redacted."""
        provider = self.parts.provider
        sections, images = await asyncio.to_thread(attach, attachments, self.parts.workspace, self.settings)
        if images:
            await provider.prepare()
            if not provider.takes_images:
                raise UsageError(f"{provider.model} does not accept images. Remove the image, or use /model.")
        return UserMessage(text + sections, tuple(images))

    def withdraw(self, text: str) -> bool:
        """Take back one of the messages in `status.queued`. Returns false if the model already has it."""
        inbox = self.parts.inbox
        message = next((message for message in reversed(inbox) if message.text == text and not message.automatic), None)
        if message:
            inbox.remove(message)
        return message is not None

    async def compact(self, focus: str = "") -> Usage:
        """Replace the conversation so far with a summary, and return what that consumed. `interrupt` cancels it."""
        spent = Turn()
        async with self._between_turns("Summarising"):
            try:
                await self._run_interruptibly(self.features.compaction.compact(spent, focus))
            finally:
                if spent.usage != Usage():
                    self.session.record(USAGE_RECORD, asdict(spent.usage))
        return spent.usage

    async def undo(self, force: bool = False) -> "Report":
        """Undo the latest turn that changed files. With `force`, also restore files that have changed since."""
        async with self._between_turns("Undo"):
            return await asyncio.to_thread(lambda: self._history().undo(self.session.id, force=force))

    async def redo(self, force: bool = False) -> "Report":
        """Reverse the latest undo. Once the agent has changed files again, that needs `force`."""
        async with self._between_turns("Redo"):
            return await asyncio.to_thread(lambda: self._history().redo(force=force))

    async def apply_draft(self, name: str) -> str:
        """Merge a draft into the project, as one turn that can be undone. Returns a report."""
        async with self._between_turns("Applying a draft"):
            return await self.drafts.apply(name)

    async def prove(self) -> Result:
        """Run the tests, and compare them with and without this session's changes. `interrupt` cancels it."""
        from pygent.workspace.undo.review import earlier_contents

        turn = Turn()

        async def run() -> None:
            await self.open()
            changes = await self.changes()
            before = await asyncio.to_thread(lambda: earlier_contents(self._history().store.contents, changes))
            if not before:
                raise UsageError("The agent has changed no files in this session, so there is nothing to prove.")
            turn.files_changed = set(before)
            await asyncio.to_thread(note_weakened, turn, self.settings.root, lambda _names: before)
            self.features.undo.start_entry("/prove")  # The tests may write to files or to a declared database.
            try:
                turn.notes += filter(None, [await self.features.proving.prove(turn, before)])
            finally:
                await self.features.undo.after_turn(turn)

        async with self._between_turns("Proving"):
            await self._run_interruptibly(run())
        result = Result("finished", "", self.session.id, files_changed=sorted(turn.files_changed), notes=turn.notes)
        return replace(result, checks=turn.checks, proof=turn.proof, tests_weakened=turn.tests_weakened)

    async def changes(self, since: Entry | None = None) -> "list[RecordedChange]":
        """The agent's changes in this session that have not been undone, optionally only those since a checkpoint."""
        entries = self.session.entries
        ids = {entry.id for entry in entries[entries.index(since) if since else 0 :]}
        return await asyncio.to_thread(lambda: self._history().applied_changes(ids))

    async def revert(self, changes: "Sequence[RecordedChange]", title: str) -> "Report":
        """Undo some of the `changes`, as one step that can be redone."""
        async with self._between_turns("Reverting"):
            return await asyncio.to_thread(lambda: self._history().revert(changes, title))

    async def rewind(self, to: Entry, *, files: bool, conversation: bool) -> "Report | None":
        """Go back to one of the session's checkpoints. Returns the report about the files, if any were reverted."""
        changes = await self.changes(since=to) if files else []
        report = await self.revert(changes, f"all since {describe_checkpoint(to)}") if changes else None
        if conversation:
            self._require_idle("Rewinding")
            self.session.rewind(to)
        return report

    def switch_session(self, resume: str | bool = False) -> None:
        """Continue another session: by its id, the latest for True, or a new one."""
        self._require_idle("Switching the session")
        if isinstance(resume, str):
            session = self.store.open(resume)
        else:
            session = self.store.latest() if resume else self.store.create()
        self.parts.session.close()
        self.parts.session = session
        for text in session.notices:
            self.emit(Notice(text, "warning"))
        if resume and not self._has_own_provider:
            self.features.chosen_model.restore()

    def take_over(self, other: "Agent") -> None:
        """Continue in place of a closed agent, with its session, callbacks, breakpoints and chosen mode."""
        self.approval_callback = other.approval_callback
        self.question_callback = other.question_callback
        self.features.debugger.take_over(other.features.debugger)
        if other.session.entries:
            self.switch_session(other.session.id)
        mode: Mode = other.parts.gate.mode
        if mode != other.settings.permissions.mode:
            self.set_mode(mode)

    def state_dict(self) -> Json:
        """The conversation, the plan, the tool counters and the extensions' state, as JSON values. It has no key."""
        return state.gather(self.parts)

    def load_state_dict(self, state_dict: Json) -> None:
        """Continue from what `state_dict` returned, in a new session. Raises a `UsageError` if it cannot be used."""
        self._require_idle("Loading a state")
        self.switch_session(self.store.add(state.restore(self.parts, state_dict)))

    def save(self, path: str | Path) -> None:
        """Write the state to a file: YAML if its name ends in `.yaml` or `.yml`, else JSON."""
        state.write(self.state_dict(), path)

    def load(self, path: str | Path) -> None:
        """Continue from a file that `save` wrote."""
        self.load_state_dict(state.read(path))

    def _history(self) -> "History":
        from pygent.workspace.undo.history import History

        return History(self.settings)
