"""Keeps a project's code index up to date, away from the event loop."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import DatabaseError, OperationalError
from typing import TypeVar
from weakref import WeakKeyDictionary

from pygent.config.folders import project_state
from pygent.context.code.languages import language_of
from pygent.context.code.store import FILE_NAME, Store
from pygent.errors import ToolError
from pygent.workspace import process
from pygent.workspace.listing import list_files
from pygent.workspace.paths import Workspace

T = TypeVar("T")
THREAD_BYTES = 300_000  # Larger amounts are parsed in subprocesses, which do not block the app and can be stopped.
MAX_WORKERS = 4
TIMEOUT = 900
_VENDORED = {"node_modules", ".venv", "venv", "site-packages", "__pycache__"}
_refreshing: WeakKeyDictionary[Workspace, asyncio.Lock] = WeakKeyDictionary()


async def consult(workspace: Workspace, question: Callable[[Store], T]) -> T:
    """Update the index, then run a query on it in a thread."""
    file = project_state(workspace.root) / FILE_NAME
    for _ in range(2):
        try:
            async with _refreshing.setdefault(workspace, asyncio.Lock()):
                await _refresh(workspace, file)
            return await _in_thread(file, workspace, question)
        except OperationalError as error:
            raise ToolError(f"The code index cannot be used: {error}. Use search instead.") from None
        except DatabaseError:  # Damaged. It is only a cache.
            for part in file.parent.glob(f"{FILE_NAME}*"):
                part.unlink(missing_ok=True)
    raise ToolError("The code index is damaged and could not be rebuilt. Use search instead.")


def source_files(workspace: Workspace, wanted: Callable[[str], object] = language_of) -> dict[str, os.stat_result]:
    """Return the project's regular files whose names pass `wanted`, each with its `stat` result."""
    files = {}
    root = str(workspace.root)
    for name in filter(wanted, list_files(workspace)):
        with suppress(OSError):
            if _VENDORED.isdisjoint(name.split("/")) and stat.S_ISREG((status := os.lstat(f"{root}/{name}")).st_mode):
                files[name] = status
    return files


async def _refresh(workspace: Workspace, file: Path) -> None:
    waiting = await _in_thread(file, workspace, lambda store: store.note(source_files(workspace)))
    if waiting > THREAD_BYTES:
        shares = min(os.cpu_count() or 1, MAX_WORKERS)
        # With -P and another working folder, a project's file cannot shadow one of pygent's modules.
        worker = [sys.executable, "-P", "-m", Store.__module__, str(file), str(workspace.root)]
        launches = (process.Launch([*worker, str(n), str(shares)], file.parent, os.environ) for n in range(shares))
        for finished in await asyncio.gather(*(process.run(launch, TIMEOUT) for launch in launches)):
            if finished.status != 0:
                raise ToolError(f"Indexing stopped early. Use search instead. {finished.output[-200:]}")
    await _in_thread(file, workspace, Store.parse_waiting)


async def _in_thread(file: Path, workspace: Workspace, work: Callable[[Store], T]) -> T:
    def connected() -> T:
        with closing(Store(file, workspace.root)) as store:
            return work(store)

    return await asyncio.to_thread(connected)
