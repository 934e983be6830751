"""Records what each call changes so that it can be undone, and tells the model about undo and redo."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Set
from contextlib import ExitStack, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pygent.config.folders import project_state, state_folder
from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.errors import PygentError, explain
from pygent.events import Notice
from pygent.messages import ToolRisk, UserMessage, some_of
from pygent.session.models import new_id, opening_words
from pygent.session.storage import SessionStore
from pygent.tools.context import ToolResult
from pygent.workspace.current_draft import block_until_draft
from pygent.workspace.undo.journal import CallRecord, UndoRecord
from pygent.workspace.undo.turn_changes import TurnChanges, losses

if TYPE_CHECKING:  # The first request does not wait for these.
    from pygent.workspace.undo.recorder import Recorder
    from pygent.workspace.undo.running import OpenCall
    from pygent.workspace.undo.store import UndoStore

BASELINE_DELAY = 0.5  # Seconds to wait, so that the baseline does not slow the first request.
NOTICE_DELAY = 2.0  # Seconds that a call waits for the baseline or a snapshot before the user is told why.
NAMES_SHOWN = 20

T = TypeVar("T")
_Recorded = tuple[CallRecord, set[str]]  # With the files that changed only because of a branch switch.


class Undo(Feature):
    """Records every call that could change something, and updates `files_changed` and `revision`.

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
        self._background: asyncio.Future[None] | None = None
        self._is_closed = False
        self._turn_id = new_id()
        self._title = ""
        self._changes = TurnChanges()
        self._last_command: CallRecord | None = None
        self._snapshots: list[tuple[Recorder, OpenCall]] = []
        self._saving = asyncio.Lock()
        self._said: set[str] = set()

    async def start(self) -> None:
        """Schedule the baseline scan in the background."""
        self._timer = asyncio.get_running_loop().call_later(BASELINE_DELAY, self._start_baseline)

    async def close(self) -> None:
        """Stop the baseline scan, and close the store."""
        if self._timer:
            self._timer.cancel()

        def close_recorder() -> None:
            with self._opening, suppress(OSError):
                self._is_closed = True
                if self._recorder:
                    self._recorder.close()

        await asyncio.to_thread(close_recorder)
        if self._background:
            await self._background

    async def before_turn(self, turn: Turn) -> None:
        """Start a new entry in the undo history, and tell the model what was undone or redone since its last turn."""
        titles = (opening_words(message, 60) for message in self.parts.inbox)
        self.start_entry(next(filter(None, titles), self._title))
        if not project_state(self.parts.settings.root).is_relative_to(state_folder()):
            self._warn(f"{state_folder()} cannot be written, so undo history lasts only until pygent exits.")
        if self._recorder and self._recorder.begin_turn() and self._background and self._background.done():
            self._background = self._in_background(lambda recorder: recorder.catch_up())
        if self.parts.session.branch:
            with suppress(OSError, PygentError):
                self._tell_model(await asyncio.to_thread(lambda: self._store().journal.restorations()))

    def start_entry(self, title: str) -> None:
        """Start a new entry in the undo history. `after_turn` ends it."""
        self._title = title
        self._turn_id = new_id()
        self._changes = TurnChanges()
        self._last_command = None

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Store the before state, run the call, and record the changes, also after an error or an interrupt."""
        paths = [Path(target) for target in action.targets("write")]
        scan = self._needs_scan(action, paths)
        if not (scan or paths):
            return await call_next()
        call = CallRecord.of(self._turn_id, self._title, self.parts.session)
        if scan:
            self._last_command = call
            await self._wait_for(self._start_baseline(), "Saving a snapshot of the project first")
            await self._save_snapshots(call)

        bracket = ExitStack()
        recorded = list[_Recorded]()
        try:
            await self._record(lambda: self._begin(bracket, recorded, call, paths, scan=scan))
            self._tell_of_others()
            if scan and self._recorder:
                action.context.workspace.uncovered = self._recorder.uncovered
                if self._recorder.blind:
                    self._warn(f"{self._recorder.blind} Undo covers the file tools here, and not commands.")
            return await call_next()
        finally:
            try:
                await self._record(bracket.close)
            finally:
                for one in recorded:
                    self._account(turn, *one)

    async def after_turn(self, turn: Turn) -> None:
        """Save the snapshots again, look for changes that the kernel did not report, and note the turn's git work."""
        snapshots, self._snapshots = self._snapshots, []
        for recorder, opened in snapshots:
            recorder.store.snapshots.interrupt.clear()
            if recorder.is_intact and (call := await self._record(partial(recorder.end, opened))):
                self._account(turn, call)
        if self._last_command and self._recorder and self._recorder.is_intact:
            call = await self._record(partial(self._recorder.end_turn, self._last_command))
            if call:
                self._account(turn, call)
        turn.notes += self._changes.notes()
        self._tell_of_others()

    def contents_at_turn_start(self, names: Iterable[str]) -> dict[str, bytes | None]:
        """Return the earlier contents of files that this turn changed, as `stored_contents` does. Blocks."""
        from pygent.workspace.undo.review import stored_contents

        return stored_contents(self._store().contents, {name: self._changes.at_start.get(name) for name in names})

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
        self, bracket: ExitStack, recorded: list[_Recorded], call: CallRecord, paths: list[Path], *, scan: bool
    ) -> None:
        from pygent.workspace.undo.git.switches import BranchSwitches

        def end() -> None:
            ended = recorder.end(opened)
            recorded.append((ended, switches.among({change.name for change in ended.changes if change.of_path})))

        try:
            recorder = self._open()
            opened = recorder.begin(call, paths, scan=scan)
            switches = BranchSwitches(self.parts.settings.root)
            bracket.callback(end)
        finally:
            if scan:
                self._sessions = self._sessions or SessionStore(self.parts.settings)
                bracket.enter_context(self._sessions.guarded())

    async def _save_snapshots(self, call: CallRecord) -> None:
        """Save each declared snapshot that this turn has not saved yet. A command may have started its database."""
        if not self.parts.settings.snapshots:
            return

        def save() -> dict[str, str]:
            recorder = self._open()
            saved = {name for owner, opened in self._snapshots if owner is recorder for name in opened.named}
            recorder.store.snapshots.interrupt.clear()
            opened, errors = recorder.begin_snapshots(
                call, [one for one in recorder.store.snapshots.names if one not in saved]
            )
            self._snapshots += [(recorder, opened)] if opened else []
            return errors

        async with self._saving:
            saving = asyncio.ensure_future(self._record(save))
            try:
                await self._wait_for(saving, "Saving the declared snapshots first")
            finally:
                if not saving.done() and self._recorder:
                    self._recorder.store.snapshots.interrupt.set()
                await asyncio.wait([saving])
        for name, error in (saving.result() or {}).items():
            self._warn(f'Undo does not cover the snapshot "{name}", because it could not be saved. {error}')

    def _store(self) -> "UndoStore":
        from pygent.workspace.undo.store import UndoStore

        return UndoStore(self.parts.settings)

    def _open(self) -> "Recorder":
        from pygent.workspace.undo.recorder import Recorder

        with self._opening:
            if self._is_closed:
                raise PygentError("The agent is closed.")
            if self._recorder and not self._recorder.is_intact:
                self._recorder.abandon()
                self._recorder = None
            self._recorder = self._recorder or Recorder(self._store())
            return self._recorder

    async def _record(self, work: Callable[[], T]) -> T | None:
        """Run a recording step to completion, even if interrupted. If it fails, the call still runs: it may fix it."""
        future = asyncio.get_running_loop().run_in_executor(None, work)
        interrupt = None
        while not future.done():
            try:
                await asyncio.wait([future])
            except asyncio.CancelledError as error:
                interrupt = error
        result = None
        try:
            result = future.result()
        except (OSError, PygentError) as error:
            self._warn(f"Undo cannot record what the agent changes. {explain(error)}")
        if interrupt:
            raise interrupt
        return result

    def _start_baseline(self) -> asyncio.Future[None]:
        self._background = self._background or self._in_background(lambda recorder: recorder.make_baseline())
        return self._background

    def _in_background(self, work: Callable[["Recorder"], object]) -> asyncio.Future[None]:
        def run() -> None:
            with suppress(OSError, PygentError):  # The next call hits the same error, and reports it.
                block_until_draft()
                work(self._open())

        future = asyncio.get_running_loop().run_in_executor(None, run)
        future.add_done_callback(lambda _: self._tell_of_others())
        return future

    async def _wait_for(self, work: asyncio.Future[T], what: str) -> None:
        if not work.done() and (await asyncio.wait([work], timeout=NOTICE_DELAY))[1]:
            self.parts.emit(Notice(f"{what}, so that this can be undone."))
            await asyncio.wait([work])

    def _account(self, turn: Turn, call: CallRecord, switched: Set[str] = frozenset()) -> None:
        files = self._changes.add(call)
        turn.revision += bool(files)
        turn.files_switched |= (files & switched) - turn.files_edited
        turn.files_switched -= files - switched
        turn.files_changed -= files
        turn.files_changed |= files & self._changes.files
        for reason, names in losses(call.changes).items():
            self._warn(f"Undo does not cover the change to {some_of(names, NAMES_SHOWN)}: {reason}.")

    def _tell_of_others(self) -> None:
        with suppress(OSError):
            for process in self._recorder.other_pygents() if self._recorder and not self._is_closed else ():
                self._warn(
                    f"Another pygent (process {process}) is working in this project. Each undoes its own changes, "
                    "but the two can overwrite each other's. To keep them apart, use --draft or --worktree."
                )

    def _tell_model(self, restorations: list[UndoRecord]) -> None:
        if not restorations:
            return
        session = self.parts.session
        told = {one for entry in session.branch if entry.type == "restorations" for one in entry.data.get("ids", ())}
        known = {entry.id for entry in session.branch}
        news = [one for one in restorations if one.id not in told and not known.isdisjoint(one.entries)]
        lines = [
            f"The user {'redid' if one.redoes else 'undid'} your changes to {some_of(names, NAMES_SHOWN)}."
            for one in news
            if (
                names := [
                    change.shown for change in sorted(one.changes, key=attrgetter("of_path")) if not change.of_folder
                ]
            )
        ]
        if lines:
            session.record("restorations", {"ids": [one.id for one in news]})
            note = " ".join([*lines, "Read a file again before you change it."])
            self.parts.inbox.appendleft(UserMessage(note, automatic=True))

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.parts.emit(Notice(text, "warning"))
