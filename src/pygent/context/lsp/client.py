"""The client of one language server. A file is open on the server only for the length of a request."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pygent.context.code.index import source_files
from pygent.context.lsp.connection import Connection
from pygent.context.lsp.places import path_of
from pygent.context.lsp.servers import Server
from pygent.errors import ToolError
from pygent.messages import Json
from pygent.workspace.paths import Workspace
from pygent.workspace.process import Launch

CREATED = 1
CHANGED = 2
DELETED = 3
ERROR = 1
SETTLE = 0.2  # Some servers publish twice: for syntax at once, and for types a moment later.
FIRST_PROGRESS = 1.0  # Seconds for a new server to say that it is loading the project.
_LANGUAGE_IDS = {
    "py": "python", "pyi": "python", "rs": "rust", "h": "c", "cc": "cpp", "hpp": "cpp",
    "js": "javascript", "mjs": "javascript", "cjs": "javascript", "jsx": "javascriptreact",
    "ts": "typescript", "mts": "typescript", "cts": "typescript", "tsx": "typescriptreact",
}  # fmt: skip
_CAPABILITIES = {
    "textDocument": {"diagnostic": {}, "publishDiagnostics": {}, "definition": {}, "references": {}, "rename": {}},
    "workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}},
    "window": {"workDoneProgress": True},
}
# typescript-language-server otherwise answers from a second server that knows one file, until the project is loaded.
_OPTIONS = {"tsserver": {"useSyntaxServer": "never"}}


class Client:
    """Starts a server in the background, and sends it one request at a time."""

    def __init__(self, server: Server, workspace: Workspace, prepare: Callable[[], Launch]) -> None:
        self._server = server
        self._workspace = workspace
        self._connection: Connection | None = None
        self._capabilities: Json = {}
        self._stamps: dict[str, tuple[int, int]] = {}
        self._published: dict[Path | None, list[Json]] = {}
        self._diagnostics_arrived = asyncio.Event()
        self._in_progress: set[object] = set()
        self._in_progress_changed = asyncio.Event()
        self._has_been_asked = False
        self._versions = itertools.count(1)
        self._request_lock = asyncio.Lock()
        self._starting = asyncio.create_task(self._start(prepare))

    async def close(self) -> None:
        """Stop the server."""
        self._starting.cancel()
        await asyncio.gather(self._starting, return_exceptions=True)
        if self._connection:
            await self._connection.close()

    async def errors(self, path: Path, text: str) -> list[Json]:
        """Return the errors that a file would have with this text."""
        async with self._opened(path, text) as (connection, document):
            if self._capabilities.get("diagnosticProvider") is not None:
                found = (await connection.request("textDocument/diagnostic", document) or {}).get("items", [])
            else:
                while path not in self._published:
                    self._diagnostics_arrived.clear()
                    await self._diagnostics_arrived.wait()
                await asyncio.sleep(SETTLE)
                found = self._published[path]
        return [item for item in found if item.get("severity", ERROR) == ERROR]

    async def ask(self, question: str, path: Path, text: str, params: Json) -> Any:
        """Send a request about a file: `definition`, `references` or `rename`."""
        async with self._opened(path, text) as (connection, document):
            if self._capabilities.get(f"{question}Provider") in (None, False):
                raise ToolError(f"{self._server.name} does not offer {question}. Use find_symbol or find_references.")
            await self._wait_until_loaded()
            return await connection.request(f"textDocument/{question}", document | params)

    async def _wait_until_loaded(self) -> None:
        """Wait until the server reports no work in progress. One that is still indexing gives partial answers."""
        if not self._has_been_asked:
            await asyncio.sleep(FIRST_PROGRESS)
            self._has_been_asked = True
        while self._in_progress:
            self._in_progress_changed.clear()
            await self._in_progress_changed.wait()
            if not self._in_progress:
                await asyncio.sleep(SETTLE)  # One phase of loading may be followed by another.

    async def _start(self, prepare: Callable[[], Launch]) -> Connection:
        launch = await asyncio.to_thread(prepare)
        self._stamps = await asyncio.to_thread(self._scan)
        self._connection = connection = await Connection.start(launch, self._on_notification)
        root = self._workspace.root
        folders = [{"uri": root.as_uri(), "name": root.name}]
        # No process id: in the sandbox, a server would not find that process, and exit.
        opening: Json = {"processId": None, "rootUri": root.as_uri(), "workspaceFolders": folders}
        opening |= {"capabilities": _CAPABILITIES, "initializationOptions": _OPTIONS}
        answer = await connection.request("initialize", opening)
        self._capabilities = answer["capabilities"]
        connection.notify("initialized", {})
        return connection

    @asynccontextmanager
    async def _opened(self, path: Path, text: str) -> AsyncIterator[tuple[Connection, Json]]:
        connection = await asyncio.shield(self._starting)
        async with self._request_lock:
            await self._report_changes(connection)
            document = {"uri": path.as_uri()}
            ending = path.suffix[1:]
            details = {"languageId": _LANGUAGE_IDS.get(ending, ending), "version": next(self._versions), "text": text}
            if path in self._published:  # Closing a file also makes a server publish, so wait for that first.
                await asyncio.sleep(SETTLE)
            self._published.clear()
            connection.notify("textDocument/didOpen", {"textDocument": document | details})
            try:
                yield connection, {"textDocument": document}
            finally:
                connection.notify("textDocument/didClose", {"textDocument": document})

    async def _report_changes(self, connection: Connection) -> None:
        """Tell the server what changed on disk, whoever changed it, so that a rename never uses stale text."""
        old = self._stamps
        new = await asyncio.to_thread(self._scan)
        kinds = dict.fromkeys(old.keys() - new.keys(), DELETED)
        kinds |= {name: CHANGED if name in old else CREATED for name, stamp in new.items() if old.get(name) != stamp}
        self._stamps = new
        if changes := [{"uri": (self._workspace.root / name).as_uri(), "type": kind} for name, kind in kinds.items()]:
            connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    def _scan(self) -> dict[str, tuple[int, int]]:
        files = source_files(self._workspace, lambda name: name.endswith(self._server.extensions))
        return {name: (status.st_ctime_ns, status.st_size) for name, status in files.items()}

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "textDocument/publishDiagnostics":
            self._published[path_of(params["uri"])] = params["diagnostics"]
            self._diagnostics_arrived.set()
        elif method == "$/progress":
            if params["value"]["kind"] == "end":
                self._in_progress.discard(params["token"])
            else:
                self._in_progress.add(params["token"])
            self._in_progress_changed.set()
