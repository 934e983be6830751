"""Proves a change: some test fails without it, and the original tests pass with it."""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pygent.core.action import Action
from pygent.core.dispatch import run_own_call
from pygent.core.features.checks import run_tests_in
from pygent.core.features.weakened_tests import EarlierContents
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.events import Notice
from pygent.messages import ToolCall
from pygent.tools.context import ToolContext, ToolResult
from pygent.workspace.checks.runner import Runner
from pygent.workspace.process import Finished


class Proving(Feature):
    """Runs both comparisons in a scratch draft, as one `run_tests` call, so that the same rules and hooks apply."""

    def __init__(self, parts: AgentContext, contents_at_turn_start: EarlierContents) -> None:
        super().__init__(parts)
        self._contents_at_turn_start = contents_at_turn_start
        self._pending: dict[str, Mapping[str, bytes | None]] = {}
        self._proved_at: int | None = None
        self._note = ""

    async def before_turn(self, turn: Turn) -> None:
        """Reset the state for a new turn."""
        self._proved_at = None

    async def after_step(self, turn: Turn) -> None:
        """Prove the turn's change once the model is done, if the settings ask for that."""
        is_done = not (turn.reply.tool_calls or self.parts.inbox)
        if self.parts.settings.checks.prove and is_done and turn.files_edited:
            before = await asyncio.to_thread(self._contents_at_turn_start, turn.files_edited)
            self._note = await self.prove(turn, before)
            self._proved_at = turn.revision

    async def after_turn(self, turn: Turn) -> None:
        """Report the proof, unless files have changed since."""
        if self._proved_at == turn.revision:
            turn.notes += filter(None, [self._note])
        elif self.parts.settings.checks.prove:
            turn.proof = "failed" if turn.checks == "failed" else "unproven"

    async def prove(self, turn: Turn, before: Mapping[str, bytes | None]) -> str:
        """Set the turn's proof for the change from these earlier contents, and return it in words."""
        self._note = ""
        if turn.checks == "not_run":
            await run_own_call(self.parts, turn, _new_call())
        turn.proof = "failed" if turn.checks == "failed" else "unproven"
        if turn.checks == "passed":
            call = _new_call()
            self._pending = {call.id: before}
            self._note = "no proof, since the comparison did not run"
            await run_own_call(self.parts, turn, call)
        return self._note

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Run the comparisons in place of the call that `prove` made."""
        if (before := self._pending.pop(action.call.id, None)) is None:
            return await call_next()
        from pygent.context.code import proof
        from pygent.workspace.drafts.scratch import ScratchDraft

        root = self.parts.workspace.root
        before = {name: content for name, content in before.items() if not Path(name).is_absolute()}
        after = await asyncio.to_thread(lambda: {name: _content(root / name) for name in before})
        versions = proof.split_change(before, after)
        draft = await asyncio.to_thread(ScratchDraft, root)
        filling = asyncio.get_running_loop().run_in_executor(None, draft.fill)
        try:
            await asyncio.shield(filling)
            for text in draft.notices:
                self.parts.emit(Notice(text, "warning"))
            runs = []
            steps = {"the original tests": versions.original_tests, "the old code": versions.old_code}
            for title, contents in steps.items():
                action.context.show(f"In a copy, with {title}:\n")
                await asyncio.to_thread(draft.write, contents)
                runs.append(await _run_tests(action.context, draft.root, draft.wrapper()))
        finally:
            await asyncio.wait([filling])
            await asyncio.to_thread(draft.close)
        turn.proof, self._note = proof.judge(versions, on_old_code=runs[1], original_tests=runs[0])
        return ToolResult(f"In a copy: {self._note}.")


def _new_call() -> ToolCall:
    return ToolCall(f"proof_{secrets.token_hex(6)}", "run_tests")


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


async def _run_tests(context: ToolContext, root: Path, wrapper: list[str]) -> Finished:
    runner = Runner.of(context.settings)
    runner = replace(runner, folder=root / runner.folder.relative_to(runner.root))
    return await run_tests_in(context, runner, runner.command, wrapper)
