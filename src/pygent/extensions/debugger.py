"""The step debugger: pauses the run at breakpoints until a callback says how to continue."""

import asyncio
import json
from dataclasses import replace

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.core.providers.base import Request
from pygent.errors import LimitError, ProviderError, RefusedError
from pygent.extensions.stops import Breakpoint, DebugCallback, Point, Resume, Stop
from pygent.messages import ToolCall, ToolRisk
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment


class Debugger(Feature):
    """Pauses the run at breakpoints, and shows exactly what the model receives.

    Attributes:
        callback: Called at each stop. Without one, nothing stops.
        breakpoints: Where to stop.
        stepping: Whether to stop everywhere.
    """

    def __init__(self, parts: AgentContext, callback: DebugCallback | None) -> None:
        super().__init__(parts)
        self.callback = callback
        self.breakpoints = [Breakpoint.parse(text) for text in parts.settings.debug.breakpoints]
        self.stepping = parts.settings.debug.step
        self._one_stop = asyncio.Lock()
        # The decision made before each call, keyed by the task that runs it. The result of an interrupted call is built
        # in another task, and must not pause a run that is ending.
        self._decided: dict[object, Resume] = {}
        self._due: list[str] = []  # Checkpoints made at a result. They wait until it is in the session.

    def take_over(self, other: "Debugger") -> None:
        """Copy the callback and breakpoints from the debugger of the agent that this one replaces."""
        self.callback = other.callback
        self.breakpoints = other.breakpoints
        self.stepping = other.stepping

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Stop before a request."""
        if (await self._stop(Stop("request", self._checkpoint, request=request))).move == "skip":
            raise LimitError("The request was skipped in the debugger. Send a message to continue.")
        return request

    async def on_provider_error(self, turn: Turn, error: ProviderError) -> bool:
        """Stop at a failure that no other feature handled."""
        return (await self._stop(Stop("error", self._checkpoint, error=str(error)))).move == "retry"

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Stop before a call is validated and checked, so that edited arguments are checked too."""
        resume = await self._stop(Stop("before", self._checkpoint, call=call))
        if resume.arguments == call.arguments and not call.fault:
            resume = replace(resume, arguments=None)
        self._decided[asyncio.current_task()] = resume
        if resume.move == "skip":
            raise RefusedError("The user skipped this call.")
        return call if resume.arguments is None else replace(call, arguments=resume.arguments, fault="")

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Stop after a call, or at its failure."""
        if not (before := self._decided.pop(asyncio.current_task(), None)):
            return result
        if before.result is not None:
            result = ToolResult(before.result, diff=result.diff)
        if before.move == "skip":
            return result
        if before.arguments is not None:
            note = f"[The user changed the arguments to {json.dumps(before.arguments, ensure_ascii=False)}]"
            result = replace(result, text=f"{note}\n{result.text}")
        after = await self._stop(Stop("after" if result.ok else "error", self._due.append, call=call, result=result))
        return result if after.result is None else replace(result, text=after.result, images=())

    async def after_turn(self, turn: Turn) -> None:
        """Forget the calls that were interrupted."""
        self._decided.clear()
        self._store_due()

    async def _stop(self, stop: Stop) -> Resume:
        if not stop.result:
            self._store_due()
        if not (self.callback and (self.stepping or self.breakpoints)):
            return Resume()
        async with self._one_stop:  # Concurrent calls stop one after another.
            if not (self.stepping or await self._is_hit(stop)):
                return Resume()
            resume = await self.callback(stop) or Resume()
            if resume.move in ("continue", "step"):
                self.stepping = resume.move == "step"
            return resume

    async def _is_hit(self, stop: Stop) -> bool:
        points: set[Point] = {stop.point, "after"} if stop.result else {stop.point}
        rules = [breakpoint_.rule for breakpoint_ in self.breakpoints if breakpoint_.point in points]
        if None in rules or not (rules and stop.call):
            return None in rules
        assessment = await self._assess(stop.call)
        return any(self.parts.gate.matches(str(rule), stop.call.name, assessment) for rule in rules)

    async def _assess(self, call: ToolCall) -> Assessment:
        """Return a call's effects. An invalid call has none, and dispatch reports why."""
        parts = self.parts
        try:
            tool = parts.tools.get(call.name)
            context = ToolContext(parts.workspace, parts.settings, call.id, parts.emit)
            return await tool.assess(tool.validate(call.arguments), context)
        except Exception:
            return Assessment(ToolRisk.LOW)

    def _store_due(self) -> None:
        while self._due:
            self._checkpoint(self._due.pop(0))

    def _checkpoint(self, name: str) -> None:
        self.parts.session.record("checkpoint", {"name": name})
