"""Runs tool calls: validates each, checks permissions, runs it inside the features, and gives exactly one result."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pydantic_core import to_jsonable_python

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Turn
from pygent.core.permissions.approval import Decision
from pygent.errors import LimitError, RefusedError, ToolError, explain
from pygent.events import ToolCalled, ToolFinished, ToolStarted
from pygent.messages import ToolCall, ToolMessage, ToolRisk
from pygent.tools.aliases import translate
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Effect
from pygent.workspace.changes import FileChange


async def dispatch(parts: AgentContext, turn: Turn, calls: Sequence[ToolCall]) -> None:
    """Run one reply's calls and store their results in call order. Adjacent read-only calls run concurrently."""
    unstored = [_CallRun(parts, turn, call) for call in calls]
    try:
        for batch in list(_batches(unstored)):
            for outcome in await asyncio.gather(*(run.run() for run in batch), return_exceptions=True):
                if outcome:
                    raise outcome
            for _ in batch:
                parts.session.add(await unstored.pop(0).result())
    finally:
        for run in unstored:
            parts.session.add(await run.result())


async def run_own_call(parts: AgentContext, turn: Turn, call: ToolCall) -> ToolMessage:
    """Run a call that pygent makes itself. It passes the same gate and features, but stays out of the conversation."""
    run = _CallRun(parts, turn, call)
    try:
        await run.run()
    finally:
        result = await run.result()
    return result


def _batches(runs: list["_CallRun"]) -> Iterator[list["_CallRun"]]:
    batch: list[_CallRun] = []
    for run in runs:
        if batch and not (batch[-1].only_reads and run.only_reads):
            yield batch
            batch = []
        batch.append(run)
    yield batch


class _CallRun:
    """One tool call, from the model's request to its result."""

    def __init__(self, parts: AgentContext, turn: Turn, call: ToolCall) -> None:
        self.parts = parts
        self.turn = turn
        self.call = translate(call, parts.tools)
        self._name_in_history = call.name  # Some APIs require a result to have the name that the model used.
        self.context = ToolContext(parts.workspace, parts.settings, call.id, parts.emit, parts.provider.takes_images)
        self.context.output_limit = parts.output_limit
        self._written: tuple[FileChange, ...] = ()
        tool = parts.tools.find(self.call.name)
        self.only_reads = bool(tool and tool.only_reads(self.call.arguments))
        self.risk = tool.risk if tool else ToolRisk.LOW
        self._announced = False
        self._started: float | None = None
        self._message: ToolMessage | None = None

    async def run(self) -> None:
        """Run the call. Only an interrupt or a `LimitError` propagates; any other error becomes its result."""
        try:
            await self._finish(await self._attempt())
        except LimitError:
            raise
        except (Exception, SystemExit) as error:
            await self._finish(ToolResult(explain(error), ok=False), refused=isinstance(error, RefusedError))

    async def result(self) -> ToolMessage:
        """Return the call's result, or a note that it was interrupted."""
        ending = "[Interrupted; it may have partly run.]" if self._started else "[Interrupted before it ran.]"
        return self._message or await self._finish(ToolResult(f"{self.context.partial}\n{ending}".lstrip(), ok=False))

    async def _attempt(self) -> ToolResult:
        for feature in self.parts.features:
            self.call = await feature.before_call(self.turn, self.call)
        action = await self._prepare(self.call)
        for feature in self.parts.features:
            if (arguments := await feature.before_approval(self.turn, action)) is not None:
                changed = await self._prepare(replace(action.call, arguments=arguments))
                action = replace(changed, allowed_by_hook=action.allowed_by_hook, ask_reason=action.ask_reason)
        action, note = await self._amend(action, await self.parts.gate.authorize(action))

        self._started = time.monotonic()
        self.parts.emit(ToolStarted(self.call.id))
        call_next: CallNext = partial(_perform, action)
        for feature in reversed(self.parts.features):
            call_next = partial(feature.around_call, self.turn, action, call_next)
        result = await call_next()
        self._written = action.proposal.changes if action.proposal else ()
        return replace(result, text=note + result.text)

    async def _prepare(self, call: ToolCall) -> Action:
        """Validate and assess a call, and compute what it would write. Nothing is changed yet."""
        tool = self.parts.tools.get(call.name)
        gate = self.parts.gate
        if call.fault:
            raise ToolError(call.fault)
        arguments = tool.validate(call.arguments)
        action = Action(
            call, tool, arguments, self.context, gate.escalate_risk(await tool.assess(arguments, self.context))
        )
        self.risk = action.assessment.risk
        try:
            if tool.proposes:
                gate.check(action)
                await self._propose(action)
        finally:
            self._announce()
        return action

    async def _propose(self, action: Action) -> None:
        try:
            action.proposal = proposal = await action.tool.run(action.arguments, self.context)
        except ToolError:
            if self.risk is ToolRisk.HIGH:  # The error may quote a file that the model is not allowed to read.
                self._announce()
                await self.parts.gate.authorize(action)
            raise
        writes = [Effect("write", str(change.path)) for change in proposal.changes]
        effects = tuple(dict.fromkeys([*action.assessment.effects, *writes]))
        action.assessment = self.parts.gate.escalate_risk(replace(action.assessment, effects=effects))
        self.risk = action.assessment.risk

    async def _amend(self, action: Action, decision: Decision) -> tuple[Action, str]:
        """Return the action as the user edited it while approving, and a note that tells the model so."""
        if decision.arguments is not None and decision.arguments != action.call.arguments:
            action = await self._prepare(replace(action.call, arguments=decision.arguments))
            self.parts.gate.check(action)
            return action, f"[The user changed the arguments to {json.dumps(decision.arguments)}]\n"
        if action.proposal and decision.contents:
            action.proposal = action.proposal.with_contents(decision.contents)
            return (
                action,
                f"[The user changed your edit. Only this was applied:]\n{action.proposal.diff or 'Nothing.'}\n",
            )
        return action, ""

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            self.parts.emit(ToolCalled(self.call.id, self.call.name, self.call.arguments, self.risk))

    async def _finish(self, result: ToolResult, *, refused: bool = False) -> ToolMessage:
        self._announce()
        seconds = round(time.monotonic() - self._started, 3) if self._started else 0.0
        for feature in self.parts.features:
            result = await feature.after_call(self.turn, self.call, result)
        # File names need not be valid UTF-8, but requests must be.
        text = result.text.encode(errors="backslashreplace").decode()
        self._message = ToolMessage(
            self.call.id,
            self._name_in_history,
            text,
            result.ok,
            result.images,
            self.risk,
            refused,
            seconds,
            result.diff,
        )
        self.parts.emit(replace(ToolFinished.of(self._message), name=self.call.name, changes=self._written))
        return self._message


async def _perform(action: Action) -> ToolResult:
    if proposal := action.proposal:
        writing = asyncio.ensure_future(asyncio.to_thread(proposal.apply))
        try:
            await asyncio.shield(writing)
        finally:
            await asyncio.wait([writing])  # A thread cannot be stopped, and undo must see everything that it wrote.
        return ToolResult(proposal.report, diff=proposal.diff)
    match value := await action.tool.run(action.arguments, action.context):
        case ToolResult():
            return value
        case str():
            return ToolResult(value)
        case bytes():
            return ToolResult(value.decode(errors="replace"))
        case None:
            return ToolResult("Done.")
        case _:
            return ToolResult(json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False))
