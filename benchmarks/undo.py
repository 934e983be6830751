"""What undo and sessions cost: recording a command, the baseline, and listing and opening sessions."""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from pygent import Agent, Settings
from pygent.core.features.undo import BASELINE_DELAY
from pygent.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from pygent.session.models import Session
from pygent.session.storage import SessionStore
from pygent.testing import ScriptedProvider
from pygent.workspace.undo.git.scan import GitScanner
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.recorder import Recorder
from pygent.workspace.undo.store import UndoStore

CALL = ("turn", "title", "session", "entry")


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


def git(root: Path, line: str) -> None:
    """Run a git command."""
    options = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *options, *line.split()], cwd=root, check=True, capture_output=True)


def recording(recorder: Recorder, *, commit: bool = False, times: int = 21) -> float:
    """The median time that undo takes before and after a command that changes one file, and perhaps commits it."""
    root = recorder.store.root
    taken = []
    for _ in range(times):
        time.sleep(0.05)
        start = time.perf_counter()
        opened = recorder.begin(CallRecord(*CALL), [], scan=True)
        paused = time.perf_counter()
        (root / "changed").write_text(str(time.time_ns()))
        if commit:
            git(root, "add changed")
            git(root, "commit -m next")
        resumed = time.perf_counter()
        assert len(recorder.end(opened).changes) == (3 if commit else 1)
        taken.append(paused - start + time.perf_counter() - resumed)
    return statistics.median(taken)


def commands(settings: Settings, files: int, target: str) -> None:
    """What undo adds to a command, in a repository with 100 branches and 100 tags."""
    refs = [f"{kind} {kind}{number}" for kind in ("branch", "tag") for number in range(100)]
    for line in ("init", "add .", "commit -m first", *refs):
        git(settings.root, line)
    recorder = Recorder(UndoStore(settings))
    show(f"{files:,} files: first baseline, in the background", timed(recorder.make_baseline))
    show(f"{files:,} files: a command", recording(recorder), target)
    repositories = GitScanner(settings.root, [], recorder.store.contents)
    repositories.scan(["."])
    show(f"{files:,} files: of that, git", 2 * timed(lambda: repositories.scan(["."]), 21), "under 10 ms")
    show(f"{files:,} files: the end of a turn", timed(lambda: recorder.end_turn(CallRecord(*CALL)), 7))
    show(f"{files:,} files: a command that commits", recording(recorder, commit=True, times=7))
    recorder.close()
    recorder = Recorder(UndoStore(settings))
    with patch("pygent.workspace.undo.scan.start_watcher", return_value=None):
        show(f"{files:,} files: later baseline, in the background", timed(recorder.make_baseline))
    show(f"{files:,} files: a command, without inotify", recording(recorder, times=7))
    recorder.close()


def syncing(settings: Settings) -> None:
    """The wait for the disk before a call, when a file's new content and the log must both be synced."""
    recorder = Recorder(UndoStore(settings))
    path = settings.root / "edited"
    taken = []
    fsync = os.fsync
    for number in range(51):
        path.write_text(f"{number:09}\n" * 1000)
        waits: list[float] = []
        with patch("os.fsync", lambda file, waits=waits: waits.append(timed(lambda: fsync(file)))):
            opened = recorder.begin(CallRecord(*CALL), [path], scan=False)
        recorder.end(opened)
        taken.append(sum(waits))
    show("syncing the before state of a call", statistics.median(taken), "under 10 ms")
    recorder.close()


def ignored_data(settings: Settings) -> None:
    """The first baseline beside 50 GB in an ignored folder. The files are sparse, and all differ."""
    for number in range(5000):
        path = settings.root / f"ignored0/{number // 100}/{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number))
        os.truncate(path, 10**7)
    recorder = Recorder(UndoStore(settings))
    show("50 GB of ignored data: first baseline, in the background", timed(recorder.make_baseline))
    show("50 GB of ignored data: a command", recording(recorder))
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
        syncing(make_project(home / "sync", 0))
        ignored_data(make_project(home / "data", 20))
        for files, target in ((20, ""), (5000, ""), (50_000, "60 ms")):
            settings = make_project(home / str(files), files)
            commands(settings, files, target)
        asyncio.run(beside_the_baseline(make_project(home / "lag", 50_000)))
        for backend in ("json", "sqlite"):
            sessions(make_project(home / backend, 0, backend=backend))


if __name__ == "__main__":
    main()
