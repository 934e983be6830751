"""`agent.drafts`: tasks side by side, each in a private copy of the project."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pygent.config.folders import draft_folder
from pygent.config.secrets import redact
from pygent.core.parts import AgentContext
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.core.providers.discovery import choose_provider
from pygent.errors import ProviderError, UsageError
from pygent.events import Result
from pygent.messages import Usage, UserMessage
from pygent.runtime import ranking
from pygent.runtime.channel import Setup
from pygent.runtime.child import Callbacks
from pygent.runtime.running_draft import RunningDraft
from pygent.session.usage import USAGE_RECORD
from pygent.workspace.drafts import operations, review
from pygent.workspace.drafts.draft import Draft, draft_names, find_draft, reserve_name

MAX_RUNNING = 8
_REPORTED = ("status", "error", "checks", "proof", "tests_weakened", "files_changed", "usage")


class Drafts:
    """A project's drafts. A method raises a `PygentError` that says what is wrong, and then changes nothing.

    Args:
        parts: The agent's components.
        chosen_model: Returns the model that the user switched to, if any.

    Attributes:
        running: The drafts that this agent has open, by name.
        on_open: A front end's chance to set the callbacks and listeners of each.
    """

    def __init__(self, parts: AgentContext, chosen_model: Callable[[], str | None]) -> None:
        self._parts = parts
        self._chosen_model = chosen_model
        self.running: dict[str, RunningDraft] = {}
        self.on_open: Callable[[RunningDraft], None] = lambda _draft: None

    async def start(self, task: str) -> RunningDraft:
        """Start a task in a new draft, in the current mode and with the current model."""
        self._check_room(task, 1)
        draft = self._open(reserve_name(self._parts.settings.root, task), self._setup(self._chosen_model()))
        await draft.send(task, is_task=True)
        return draft

    def open(self, name: str) -> RunningDraft:
        """Return an existing draft, to continue its conversation with its own model."""
        setup = self._setup(None)
        assert setup.settings
        setup.settings.provenance.origins.pop("llm.model", None)  # This agent's --model would win over the session's.
        return self.running.get(name) or self._open(self._find(name).name, setup)

    async def attempt(
        self, task: str, models: Sequence[str], on_progress: Callable[[str], None] = lambda _text: None
    ) -> Result:
        """Run a task once for each model, and the tests in each draft. Each gets an equal share of `max_cost`.

        Returns:
            The best attempt's result, with all of them in `attempts`, a table in `text`, and the total usage.
        """
        self._check_room(task, len(models))
        for model in dict.fromkeys(models):  # A typo is reported before anything is spent.
            await choose_provider(self._parts.settings, model)[0].close()

        async def run(model: str) -> ranking.Attempt:
            setup = self._setup(model, share=len(models))
            assert setup.settings
            setup.settings.checks.require = True
            draft = self._open(reserve_name(self._parts.settings.root, model.rpartition("/")[2]), setup)
            on_progress(f"Draft {draft.name} has started, with {model}.")
            await draft.send(task, is_task=True)
            result = await draft.wait()
            on_progress(f"Draft {draft.name}: {result.error or result.record}")
            return ranking.Attempt(draft.name, model, result, await self._diff_for_model(draft.name))

        attempts = sorted(await asyncio.gather(*map(run, models)), key=lambda attempt: attempt.rank)
        usage = sum((attempt.result.usage for attempt in attempts), Usage())
        tied = [attempt for attempt in attempts if attempt.rank == attempts[0].rank]
        limit = self._parts.settings.limits.max_cost
        reason = ""
        if len({attempt.diff for attempt in tied}) > 1 and not (limit and (usage.cost or 0) >= limit):
            try:
                attempts[: len(tied)], reason, spent = await ranking.compare(self._parts.provider, task, tied)
                usage += spent
                if self._parts.session.entries:  # Otherwise this alone would become the latest session.
                    self._parts.session.record(USAGE_RECORD, asdict(spent))
            except ProviderError as error:
                reason = f"The best attempts could not be compared. {error}"
        text = [ranking.side_by_side(attempts), reason, "Nothing is applied until you choose a draft and apply it."]
        rows = [
            {"draft": one.draft, "model": one.model} | {key: asdict(one.result)[key] for key in _REPORTED}
            for one in attempts
        ]
        return replace(attempts[0].result, text="\n".join(filter(None, text)), usage=usage, attempts=rows)

    def names(self) -> list[str]:
        """Return the names of all drafts, running or not."""
        return draft_names(self._project())

    async def table(self) -> str:
        """Return each draft's state, verdict, size and age."""
        return await asyncio.to_thread(review.list_drafts, self._project())

    async def changes(self, name: str) -> list[review.FileDiff]:
        """Return a draft's changes that have not been applied, file by file."""
        return await asyncio.to_thread(review.file_diffs, self._find(name))

    async def diff(self, name: str) -> str:
        """Return the same as one diff."""
        return "".join(file.diff for file in await self.changes(name))

    async def apply(self, name: str) -> str:
        """Merge a draft into the project, as one turn that can be undone, and end its agent."""
        self._require_idle(name)
        draft = self._find(name)
        session = self._parts.session
        session.record("applied_draft", {"name": name})  # Undo and rewind find the turn by this entry.
        report = await asyncio.to_thread(operations.apply, draft, self._parts.settings, session)
        note = f"The user ran /drafts apply. {report.splitlines()[0]} Read a file again before you change it."
        self._parts.inbox.append(UserMessage(note, automatic=True, lasting=True))
        await self._close(name)
        return report

    async def update(self, name: str) -> RunningDraft:
        """Have a draft's agent merge in the project's changes, and resolve the conflicts."""
        draft = self.open(name)
        await draft.send(operations.UPDATE_TASK, is_task=True)
        return draft

    async def branch(self, name: str) -> str:
        """Keep a draft's commits as a branch of the project."""
        return await asyncio.to_thread(operations.keep_commits, self._find(name))

    async def unapplied_work(self, name: str) -> str:
        """Return what discarding a draft would lose, in words, or an empty string."""
        return await asyncio.to_thread(operations.unapplied_work, self._find(name))

    async def discard(self, name: str, *, force: bool = False) -> str:
        """Remove a draft, and keep its session. One with work that has not been applied needs `force`."""
        draft = self._find(name)
        if not force:
            self._require_idle(name)
        await self._close(name)
        return await asyncio.to_thread(operations.discard, draft, force=force)

    async def close(self) -> None:
        """Stop the work in all drafts. They can be continued later."""
        await asyncio.gather(*(draft.close() for draft in self.running.values()))

    async def _close(self, name: str) -> None:
        if running := self.running.pop(name, None):
            await running.close()
            running.on_change()

    def _project(self) -> Path:
        if draft_folder(self._parts.settings.root):
            raise UsageError("This is a draft. Start, apply and discard drafts from the project itself.")
        return self._parts.settings.root

    def _find(self, name: str) -> Draft:
        return find_draft(self._project(), name)

    def _check_room(self, task: str, count: int) -> None:
        self._project()
        if not (task.strip() and count):
            raise UsageError("A draft needs a task, and an attempt needs a model too.")
        if count + sum(draft.is_working for draft in self.running.values()) > MAX_RUNNING:
            raise UsageError(f"At most {MAX_RUNNING} drafts can work at once. Start fewer, or wait for one.")

    def _require_idle(self, name: str) -> None:
        if name in self.running and self.running[name].is_working:
            raise UsageError(f"Draft {name} is still working. Wait for it, or interrupt it.")

    def _setup(self, model: str | None, share: int = 1) -> Setup:
        settings = self._parts.settings.model_copy(deep=True)
        settings.permissions.mode = self._parts.gate.mode
        settings.provenance.notices = []  # The user has seen them.
        if settings.limits.max_cost:
            settings.limits.max_cost /= share
        return Setup(settings, model)

    def _open(self, name: str, setup: Setup) -> RunningDraft:
        async def ask_for_draft(request: ApprovalRequest) -> bool | Decision:
            assert approve
            return await approve(replace(request, reason=f"in draft {name}, {request.reason}"))

        approve = self._parts.gate.callback
        callbacks = Callbacks(ask_for_draft if approve else None, self._parts.question_callback)
        self.running[name] = draft = RunningDraft(name, self._parts.settings.root, setup, callbacks)
        self.on_open(draft)
        return draft

    async def _diff_for_model(self, name: str) -> str:
        """Return a draft's diff under the read rules."""
        may_read = self._parts.workspace.searchable
        diffs = (file.diff if may_read(file.name) else f"{file.name} changed.\n" for file in await self.changes(name))
        return redact("".join(diffs), self._parts.settings)
