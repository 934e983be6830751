"""Records the file changes of each call so that they can be undone, and tells the model about undo and redo."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.errors import PygentError, explain
from pygent.events import Notice
from pygent.messages import ToolRisk, UserMessage
from pygent.session.models import new_id, opening_words
from pygent.session.storage import SessionStore
from pygent.tools.context import ToolResult
from pygent.workspace.git_head import git_branch
from pygent.workspace.undo.journal import CallRecord, UndoRecord
from pygent.workspace.undo.recorder import Recorder
from pygent.workspace.undo.states import Change, State, kind_of
from pygent.workspace.undo.store import UndoStore

BASELINE_DELAY = 0.5  # Seconds to wait, so that the baseline does not slow the first request.
BASELINE_NOTICE_DELAY = 2.0  # Seconds that a call waits for the baseline before the user is told why.
NAMES_SHOWN = 20


class Undo(Feature):
    """Records every call that could change a file, and updates `files_changed` and `revision`.

    Args:
        parts: The agent's components.
        hooks_may_write: Whether hooks run with a tool's calls, and so may change files that the calls do not name.
    """

    def __init__(self, parts: AgentContext, hooks_may_write: Callable[[str], bool]) -> None:
        super().__init__(parts)
        self._hooks_may_write = hooks_may_write
        self._recorder: Recorder | None = None
        self._sessions: SessionStore | None = None
        self._opening = threading.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._baseline: asyncio.Future[None] | None = None
        self._turn_id = new_id()
        self._title = ""
        self._at_turn_start: dict[str, State | None] = {}
        self._said: set[str] = set()

    async def start(self) -> None:
        """Schedule the baseline scan in the background."""
        self._timer = asyncio.get_running_loop().call_later(BASELINE_DELAY, self._start_baseline)

    async def close(self) -> None:
        """Stop the baseline scan, and close the store."""
        if self._timer:
            self._timer.cancel()
        if self._baseline or self._recorder:
            with suppress(OSError, PygentError):
                await asyncio.to_thread(lambda: self._open().close())
        if self._baseline:
            await self._baseline

    async def before_turn(self, turn: Turn) -> None:
        """Start a new entry in the undo history, and tell the model what was undone or redone since its last turn."""
        titles = (opening_words(message, 60) for message in self.parts.inbox)
        self._title = next(filter(None, titles), self._title)
        self._turn_id = new_id()
        self._at_turn_start = {}
        if self.parts.session.branch:
            with suppress(OSError, PygentError):
                self._tell_model(await asyncio.to_thread(lambda: UndoStore(self.parts.settings).journal.restorations()))

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Store the before state, run the call, and record the changes, also after an error or an interrupt."""
        paths = [Path(target) for target in action.targets("write")]
        scan = self._needs_scan(action, paths)
        if not (scan or paths):
            return await call_next()
        if scan:
            await self._await_baseline()

        session = self.parts.session
        call = CallRecord(self._turn_id, self._title, session.id, session.branch[-1].id if session.branch else "")
        branch = git_branch(self.parts.settings.root) if scan else ""
        bracket = ExitStack()
        recorded = list[CallRecord]()
        try:
            await self._record(lambda: self._begin(bracket, recorded, call, paths, scan=scan))
            if scan and self._recorder and self._recorder.blind:
                self._warn(f"{self._recorder.blind} Undo covers the file tools here, and not commands.")
            return await call_next()
        finally:
            try:
                await self._record(bracket.close)
            finally:
                changes = [change for one in recorded for change in one.changes]
                if branch and branch != git_branch(self.parts.settings.root):
                    turn.files_switched |= {change.name for change in changes} - turn.files_edited
                else:
                    turn.files_switched -= {change.name for change in changes}
                self._account(turn, changes)

    def content_at_turn_start(self, name: str) -> bytes | None:
        """Return the earlier content of a file that this turn changed, or None if it is new or not stored. Blocks."""
        state = self._at_turn_start.get(name)
        if not (state and state.kind == "file"):
            return None
        return UndoStore(self.parts.settings).contents.read(state.content)

    def _needs_scan(self, action: Action, paths: list[Path]) -> bool:
        """Return whether a call may change more than the files that it names. Only built-in tools are trusted."""
        tool = action.tool
        assessment = action.assessment
        if tool.source != "built-in" or self._hooks_may_write(tool.name):
            return True
        runs_programs = assessment.sandboxable or bool(action.targets("shell"))
        if paths:
            return runs_programs or any(path.is_dir() for path in paths)
        return assessment.risk is not ToolRisk.LOW and (runs_programs or not tool.only_reads(action.call.arguments))

    def _begin(
        self, bracket: ExitStack, recorded: list[CallRecord], call: CallRecord, paths: list[Path], *, scan: bool
    ) -> None:
        try:
            recorder = self._open()
            opened = recorder.begin(call, paths, scan=scan)
            bracket.callback(lambda: recorded.append(recorder.end(opened)))
        finally:
            if scan:
                self._sessions = self._sessions or SessionStore(self.parts.settings)
                bracket.enter_context(self._sessions.guarded())

    def _open(self) -> Recorder:
        with self._opening:
            self._recorder = self._recorder or Recorder(UndoStore(self.parts.settings))
            return self._recorder

    async def _record(self, work: Callable[[], object]) -> None:
        """Run a recording step to completion, even if interrupted. If it fails, the call still runs: it may fix it."""
        future = asyncio.get_running_loop().run_in_executor(None, work)
        interrupt = None
        while not future.done():
            try:
                await asyncio.wait([future])
            except asyncio.CancelledError as error:
                interrupt = error
        try:
            future.result()
        except (OSError, PygentError) as error:
            self._warn(f"Undo cannot record what the agent changes. {explain(error)}")
        if interrupt:
            raise interrupt

    def _start_baseline(self) -> asyncio.Future[None]:
        def make() -> None:
            with suppress(OSError, PygentError):  # The first call hits the same error, and reports it.
                self._open().make_baseline()

        self._baseline = self._baseline or asyncio.get_running_loop().run_in_executor(None, make)
        return self._baseline

    async def _await_baseline(self) -> None:
        baseline = self._start_baseline()
        if not baseline.done() and (await asyncio.wait([baseline], timeout=BASELINE_NOTICE_DELAY))[1]:
            self.parts.emit(Notice("Saving a snapshot of the project first, so that this can be undone."))
            await asyncio.wait([baseline])

    def _account(self, turn: Turn, changes: list[Change]) -> None:
        files = [change for change in changes if not change.of_folder and not change.name.startswith(".pygent/")]
        turn.revision += bool(files)
        for name, before, after in files:
            start = self._at_turn_start.setdefault(name, before)
            if start == after or {kind_of(start), kind_of(after)} <= {"", "folder"}:
                turn.files_changed.discard(name)
            else:
                turn.files_changed.add(name)
        gaps: dict[str, list[str]] = {}
        for change in changes:
            if change.gap and (change.before or not change.of_folder):  # A new ignored folder is no loss.
                gaps.setdefault(change.gap, []).append(change.shown)
        for gap, names in gaps.items():
            self._warn(f"Undo does not cover the change to {_some(names)}: {gap}.")

    def _tell_model(self, restorations: list[UndoRecord]) -> None:
        if not restorations:
            return
        session = self.parts.session
        told = {one for entry in session.branch if entry.type == "restorations" for one in entry.data.get("ids", ())}
        known = {entry.id for entry in session.branch}
        news = [one for one in restorations if one.id not in told and not known.isdisjoint(one.entries)]
        lines = [
            f"The user {'redid' if one.redoes else 'undid'} your changes to {_some(names)}."
            for one in news
            if (names := [change.name for change in one.changes if not change.of_folder])
        ]
        if lines:
            session.record("restorations", {"ids": [one.id for one in news]})
            note = " ".join([*lines, "Read a file again before you change it."])
            self.parts.inbox.appendleft(UserMessage(note, automatic=True))

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.parts.emit(Notice(text, "warning"))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return (", ".join(names[:NAMES_SHOWN]) + more).encode(errors="backslashreplace").decode()
