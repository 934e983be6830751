"""What undo and sessions cost: the scan around a command, the baseline, and listing and opening sessions."""

import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pygent import Agent, Settings
from pygent.core.features.undo import BASELINE_DELAY
from pygent.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from pygent.session.models import Session
from pygent.session.storage import SessionStore
from pygent.testing import ScriptedProvider
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.recorder import Recorder
from pygent.workspace.undo.store import UndoStore


def show(what: str, seconds: float, target: str = "") -> None:
    """Print a figure beside its target."""
    print(f"{what:58}{seconds * 1000:10.1f} ms   {target}")


def timed(work: Callable[[], object], times: int = 1) -> float:
    """The median time of some work."""
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)


def make_project(root: Path, files: int, **storage: str) -> Settings:
    """A project of different 1 kB files, 20 to a folder."""
    (root / ".pygent").mkdir(parents=True)
    (root / ".gitignore").write_text("".join(f"ignored{number}/\n*.x{number}\n" for number in range(50)))
    for number in range(files):
        folder = root / f"package{number // 400}" / f"module{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number}.py").write_text(f"value = {number:011}\n" * 50)
    return Settings.load(root, storage=storage)


def scan(settings: Settings, files: int, target: str) -> None:
    """Both scans and the journal, around a command that changes one file."""
    recorder = Recorder(UndoStore(settings))
    show(f"{files:,} files: baseline, in the background", timed(recorder.make_baseline))

    def bracket() -> None:
        opened = recorder.begin(CallRecord("turn", "title", "session", "entry"), [], scan=True)
        (settings.root / "changed").write_text(str(time.time_ns()))
        assert len(recorder.end(opened).changes) == 1

    show(f"{files:,} files: scan around a command", timed(bracket, 7), target)
    recorder.close()


async def beside_the_baseline(settings: Settings) -> None:
    """How long the first request takes, and how late the event loop, which handles keys, gets while it is made."""
    agent, lags = Agent(settings, provider=ScriptedProvider()), []
    start = time.perf_counter()
    async with agent:
        await agent.execute_task("Hello.")
        show("50,000 files: from opening to the first reply", time.perf_counter() - start, "not delayed")
        await asyncio.sleep(BASELINE_DELAY)
        while len(lags) < 400:
            start = time.perf_counter()
            await asyncio.sleep(0.005)
            lags.append(time.perf_counter() - start - 0.005)
    show("50,000 files: event loop lag in the baseline, median", statistics.median(lags), "not felt")
    show("50,000 files: event loop lag in the baseline, worst", max(lags), "not felt")


def conversation(steps: int, size: int) -> Session:
    """A session of some steps whose results have this size."""
    session = Session()
    session.add(UserMessage("Fix the failing test."))
    for number in range(steps):
        session.add(AssistantMessage("Looking.", (ToolCall(str(number), "shell", {"command": "pytest"}),)))
        session.add(ToolMessage(str(number), "shell", "some output\n" * (size // 12)))
    return session


def sessions(settings: Settings) -> None:
    """List, search and open."""
    store, name, small = SessionStore(settings), settings.storage.backend, conversation(5, 2000)
    for _ in range(1000):
        store.add(Session(entries=small.entries))
    show(f"{name}: list 1,000 sessions", timed(lambda: SessionStore(settings).summaries(), 3), "under 200 ms")
    show(f"{name}: search them", timed(lambda: store.search("quince")))
    large = store.add(conversation(5000, 10_000))
    show(f"{name}: open a session of 5,000 steps and 50 MB", timed(lambda: store.open(large).close()))


def main() -> None:
    """Run all in a scratch home."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        for name in [name for name in os.environ if name.startswith(("XDG_", "PYGENT_"))]:
            del os.environ[name]
        os.environ["HOME"] = str(home)
        for files, target in ((20, "about 2 ms"), (5000, "under 100 ms"), (50_000, "under 1,000 ms")):
            settings = make_project(home / str(files), files)
            if files == 50_000:
                asyncio.run(beside_the_baseline(settings))
            scan(settings, files, target)
        for backend in ("json", "sqlite"):
            sessions(make_project(home / backend, 0, backend=backend))


if __name__ == "__main__":
    main()
