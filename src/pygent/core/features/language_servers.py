"""Language servers: new errors after an edit, and semantic definition, references and rename."""

import asyncio
import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PositiveInt

from pygent.context.lsp.servers import Server, find_servers, server_environment
from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.errors import ToolError
from pygent.events import Notice
from pygent.messages import ToolCall, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolResult
from pygent.tools.effects import ReadPath, WritePath
from pygent.workspace.changes import FileChange, Proposal
from pygent.workspace.process import Launch

if TYPE_CHECKING:
    from pygent.context.lsp.client import Client

log = logging.getLogger(__name__)

DIAGNOSTICS_SECONDS = 3.0
REQUEST_SECONDS = 30.0
MAX_CHECKED_FILES = 10
_INSTEAD = "Use find_symbol, find_references and edit_file."


class LanguageServers(Feature):
    """Starts each server when a file of its language is first edited or queried, in a trusted project only."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._servers: list[Server] | None = None
        self._clients: dict[Server, Client] = {}
        self._is_confined = False
        self._failed: set[Server] = set()
        self._overdue: dict[Server, asyncio.Task[list[str]]] = {}

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Servers run the project's code, which commands write without approval in auto mode. So it confines them."""
        if self._is_confined != (self.parts.gate.mode == "auto"):
            self._is_confined = not self._is_confined
            await self.close()
            self._clients.clear()
        return call

    async def close(self) -> None:
        """Stop the servers."""
        for task in self._overdue.values():
            task.cancel()
        for client in list(self._clients.values()):
            await client.close()

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Add the errors that an edit introduced. A slow server is skipped until it has answered."""
        result = await call_next()
        if not (result.ok and action.proposal and self.parts.settings.provenance.trusted):
            return result
        self._overdue = {server: task for server, task in self._overdue.items() if not task.done()}
        work: dict[Server, list[FileChange]] = {}
        for change in action.proposal.changes[:MAX_CHECKED_FILES]:
            if change.name in result.files_with_syntax_errors:
                continue  # Any other error would only follow from the syntax error.
            if (server := self._server_for(change.path)) and server not in self._failed | self._overdue.keys():
                work.setdefault(server, []).append(change)
        if not work:
            return result
        tasks = {server: asyncio.create_task(self._diagnose(server, changes)) for server, changes in work.items()}
        self._overdue |= tasks
        await asyncio.wait(tasks.values(), timeout=DIAGNOSTICS_SECONDS)
        found = [line for task in tasks.values() if task.done() for line in task.result()]
        return replace(result, text="\n".join([result.text, *found]))

    @tool(risk=ToolRisk.LOW, deferred=True)
    async def lsp_definition(self, path: ReadPath, line: PositiveInt, symbol: str) -> str:
        """Go to the definition of the symbol on a line of a file, by the language server."""
        return await self._places(await self._ask("definition", path, line, symbol))

    @tool(risk=ToolRisk.LOW, deferred=True)
    async def lsp_references(self, path: ReadPath, line: PositiveInt, symbol: str) -> str:
        """Find the exact references to the symbol on a line of a file, by the language server."""
        return await self._places(
            await self._ask("references", path, line, symbol, context={"includeDeclaration": True})
        )

    @tool(risk=ToolRisk.MEDIUM, deferred=True)
    async def lsp_rename(self, path: WritePath, line: PositiveInt, symbol: str, new_name: str) -> Proposal:
        """Rename the symbol on a line of a file in every place that uses it, by the language server."""
        from pygent.context.lsp import places

        if len(new_name.split()) != 1 or not new_name.replace("$", "_").replace("-", "_").lstrip("#@").isidentifier():
            raise ToolError(f"{new_name!r} is not an identifier.")
        edit = await self._ask("rename", path, line, symbol, newName=new_name)
        if not (changes := await asyncio.to_thread(places.changes_of, self.parts.workspace, edit or {})):
            raise ToolError(f"The language server cannot rename {symbol} there. {_INSTEAD}")
        return Proposal(tuple(changes), f"Renamed {symbol} to {new_name} in {', '.join(c.name for c in changes)}.")

    async def _places(self, locations: Any) -> str:
        from pygent.context.code.lookup import capped
        from pygent.context.lsp import places

        return await asyncio.to_thread(capped, places.described(self.parts.workspace, locations)) or "None found."

    async def _ask(self, question: str, path: str, line: int, symbol: str, **params: Any) -> Any:
        from pygent.context.lsp import places
        from pygent.context.lsp.connection import ServerGoneError

        file = self.parts.workspace.resolve(path)
        if not self.parts.settings.provenance.trusted:
            raise ToolError(f"Language servers start only after the user runs `pygent trust`. {_INSTEAD}")
        if not (server := self._server_for(file)):
            raise ToolError(f"No language server is installed or configured for {path}. {_INSTEAD}")
        text = await asyncio.to_thread(places.text_of, file)
        params["position"] = places.position(text, line, symbol)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                answer = await self._client(server).ask(question, file, text, params)
        except TimeoutError:
            raise ToolError(f"{server.name} gave no answer in {REQUEST_SECONDS:g} s. {_INSTEAD}") from None
        except ServerGoneError as error:
            await self._drop(server, error)
            raise ToolError(f"The language server {server.name} {error}. {_INSTEAD}") from None
        self._failed.discard(server)
        return answer

    async def _diagnose(self, server: Server, changes: list[FileChange]) -> list[str]:
        from pygent.context.lsp import places
        from pygent.context.lsp.connection import ServerGoneError

        client = self._client(server)
        lines = []
        try:
            for change in changes:
                old, new = (
                    data.decode(change.encoding, "replace").removeprefix("\ufeff")
                    for data in (change.before or b"", change.after)
                )
                if after := await client.errors(change.path, new):
                    lines += places.new_errors(change.name, await client.errors(change.path, old) if old else [], after)
        except ServerGoneError as error:
            await self._drop(server, error)
        except Exception:  # The edit succeeded, and a server's response must not turn it into a failure.
            log.info("%s gave no usable diagnostics.", server.name, exc_info=True)
        return [f"New errors, from {server.name}:", *lines] if lines else []

    def _server_for(self, path: Path) -> Server | None:
        if self._servers is None:
            self._servers = find_servers(self.parts.settings)
        return next((server for server in self._servers if path.name.endswith(server.extensions)), None)

    def _client(self, server: Server) -> "Client":
        from pygent.context.lsp.client import Client

        def prepare() -> Launch:
            launch = Launch(server.command, self.parts.workspace.root, server_environment(self.parts.settings))
            return self.parts.gate.sandbox.confine_server(launch) if self._is_confined else launch

        if server not in self._clients:
            self._clients[server] = Client(server, self.parts.workspace, prepare)
        return self._clients[server]

    async def _drop(self, server: Server, error: ToolError) -> None:
        """Stop checking edits with a server that failed. A call to an LSP tool restarts it."""
        if server not in self._failed:
            self._failed.add(server)
            self.parts.emit(Notice(f"The language server {server.name} {error}. Edits continue without it.", "warning"))
        if client := self._clients.pop(server, None):
            await client.close()
