"""Offers the servers' tools and resources to the model, and their prompts to the user."""

import asyncio
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from pygent.core.parts import AgentContext, Feature, PromptCommand, Turn
from pygent.errors import UsageError
from pygent.events import Notice
from pygent.extensions.mcp.config import configured_servers
from pygent.extensions.mcp.server import Server
from pygent.extensions.skills import split_words
from pygent.messages import Json, ToolCall
from pygent.prompter import Prompter, Question
from pygent.tools.base import Function, Tool
from pygent.tools.context import ToolContext, ToolResult

if TYPE_CHECKING:
    from mcp.types import Prompt

MAX_NAME = 64
MAX_CHANGES = 40


@dataclass
class RemoteTool(Tool):
    """An MCP server's tool. The server supplies the schema and validates the arguments."""

    schema: Json = field(default_factory=dict)

    @property
    def spec(self) -> Json:
        """The tool as a request describes it."""
        parameters = {"type": "object", "properties": {}} | self.schema
        function = {"name": self.name, "description": self.description or self.name, "parameters": parameters}
        return {"type": "function", "function": function}

    def validate(self, arguments: Json) -> Json:
        """Pass all arguments through, as one dict."""
        return {"arguments": arguments}


@dataclass
class _Offered:
    """What one server has added to the agent. `changes` are those that the model has not been told of."""

    instructions: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)


class MCP(Feature):
    """Starts the MCP servers in the background, and registers each one's tools and prompts when it is ready."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        configured = configured_servers(parts.settings, self._warn)
        self.servers = [
            Server(name, entry, parts.settings, self._changed, partial(self._ask, name))
            for name, entry in configured.items()
        ]
        self._named: set[str] = set()
        self._offered: dict[Server, _Offered] = {}
        self._introduced: set[tuple[str, Server]] = set()
        for server in self.servers:
            parts.tools.groups[_source(server)] = f"{_prefix(server)}* (MCP server)"

    async def start(self) -> None:
        """Start connecting, without waiting."""
        for server in self.servers:
            server.start()

    async def close(self) -> None:
        """Stop the servers."""
        await asyncio.gather(*(server.close() for server in self.servers))

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Wait for the servers that a call needs."""
        if call.name == "find_tools":
            words = re.split(r"__|[^\w-]+", str(call.arguments.get("query")).lower())
            for server in [server for server in self.servers if server.name.lower() in words] or self.servers:
                await (server.revive() if server.name.lower() in words or server.connection else server.settled())
        elif not self.parts.tools.find(call.name):
            for server in self.servers:
                if call.name.startswith(_prefix(server)):
                    await server.ready()
        return call

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Add a server's instructions when its tools are loaded or first called, and say how its tools changed."""
        notes = []
        for server, offered in self._offered.items():
            is_loaded = call.name == "find_tools" and f"\n{_prefix(server)}" in result.text
            if not (is_loaded or call.name.startswith(_prefix(server))):
                continue
            is_first = (self.parts.session.id, server) not in self._introduced
            self._introduced.add((self.parts.session.id, server))
            if offered.instructions and (is_loaded or is_first):
                notes.append(f"[The MCP server {server.name} says about its tools:]\n{offered.instructions}")
            if offered.changes:
                notes.append(f"[The tools of {server.name} changed: {'; '.join(offered.changes[-MAX_CHANGES:])}.]")
                offered.changes.clear()
        return replace(result, text="\n\n".join([result.text, *notes]))

    async def await_prompts(self, command: str) -> None:
        """Wait for the server that a slash command names, if any. Raises a `ToolError` if it is not running."""
        for server in self.servers:
            if command.startswith(_command_name(server, "")):
                await server.ready()

    async def log_in(self, name: str, ui: Prompter) -> None:
        """Sign in to a server, and connect to it again."""
        server = next((server for server in self.servers if server.name == name), None)
        if not server:
            raise UsageError(f'There is no MCP server "{name}". /mcp lists them.')
        oauth = await asyncio.to_thread(import_module, "pygent.extensions.mcp.oauth")
        if await oauth.log_in(name, server.settings, ui):
            await server.close()
            server.start()
            await server.settled()

    async def settle(self, timeout: float | None = None) -> None:
        """Wait until each server is ready or has failed. Those that take over `timeout` seconds are reported."""

        async def wait(server: Server) -> None:
            await server.launched.wait()
            try:
                await asyncio.wait_for(server.settled(), timeout)
            except TimeoutError:
                self._warn(f"The MCP server {server.name} has not answered yet. `pygent mcp test` waits for it.")

        await asyncio.gather(*map(wait, self.servers))

    def _changed(self, server: Server) -> None:
        if not (connection := server.connection):
            self._warn_once(server.name, f"The MCP server {server.name} failed: {server.problem}")
            return
        for skipped in connection.skipped:
            self._warn_once(f"{server.name} {skipped}", f"The MCP server {server.name}: skipped {skipped}.")
        is_first = server not in self._offered
        offered = self._offered.setdefault(server, _Offered())
        offered.instructions = connection.instructions
        tools: list[Tool] = [
            RemoteTool(_caller(server, tool.name), tool.name, tool.description, schema=tool.input_schema)
            for tool in connection.tools
        ]
        tools += _resource_tools(server) if connection.has_resources else ()
        for tool in tools:
            tool.name = _tool_name(server, tool.name)
            tool.source = _source(server)
            tool.deferred = True
        changes = list(self._update_tools(offered.tools, {tool.name: tool for tool in tools}))
        offered.changes += () if is_first else changes
        while offered.commands:
            self.parts.commands.pop(offered.commands.pop(), None)
        for prompt in connection.prompts:
            name = _command_name(server, prompt.name)
            summary = (prompt.description or "").strip().partition("\n")[0]
            self.parts.commands[name] = PromptCommand(name, summary, partial(_expand, server, prompt))
            offered.commands.append(name)

    def _update_tools(self, offered: dict[str, Tool], listed: dict[str, Tool]) -> Iterator[str]:
        """Make the registry match a server's list, and describe each difference."""
        registry = self.parts.tools
        for name in [name for name in offered if name not in listed]:
            del offered[name]
            registry.remove(name)
            yield f"{name} is gone"
        for name, tool in listed.items():
            known = offered.get(name)
            if isinstance(known, RemoteTool) and isinstance(tool, RemoteTool):
                if known.schema != tool.schema:  # A request keeps describing a tool as it did, for the cache's sake.
                    yield f"{name} now takes {json.dumps(tool.schema, ensure_ascii=False)[:2000]}"
                known.schema = tool.schema
                known.description = tool.description
            elif not registry.find(name):
                registry.add(tool)
                if registry.find(name):  # It may be disabled.
                    offered[name] = tool
                    yield f"{name} is new, and find_tools loads it"

    async def _ask(self, name: str, question: Question) -> str | None:
        if self.parts.question_callback:
            return await self.parts.question_callback(question)
        self._warn_once(f"{name} asked", f"The MCP server {name} asked a question, and nobody is here to answer it.")
        return None

    def _warn_once(self, key: str, text: str) -> None:
        if key not in self._named:
            self._named.add(key)
            self._warn(text)

    def _warn(self, text: str) -> None:
        self.parts.emit(Notice(text, "warning"))


def _source(server: Server) -> str:
    return f"MCP {server.name}"


def _prefix(server: Server) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", server.name)[:40] + "__"


def _command_name(server: Server, prompt: str) -> str:
    return re.sub(r"[^\w:-]", "-", f"{server.name}:{prompt}")


def _tool_name(server: Server, name: str) -> str:
    """Return `SERVER__TOOL` in a form that models accept. A name that had to change gets a hash, to stay unique."""
    plain = _prefix(server) + re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(plain) <= MAX_NAME and plain.endswith(name):
        return plain
    return f"{plain[: MAX_NAME - 5]}_{hashlib.sha256(name.encode()).hexdigest()[:4]}"


def _caller(server: Server, name: str) -> Function:
    async def call(arguments: Json, context: ToolContext) -> ToolResult:
        return await server.call_tool(name, arguments, context)

    return call


def _resource_tools(server: Server) -> list[Tool]:
    async def list_resources() -> str:
        """List this server's resources."""
        return await server.request(lambda connection: connection.list_resources())

    async def read_resource(uri: str) -> str:
        """Read one of this server's resources."""
        return await server.request(lambda connection: connection.read_resource(uri))

    return [Tool(list_resources, "list_resources"), Tool(read_resource, "read_resource")]


async def _expand(server: Server, prompt: "Prompt", text: str) -> str:
    """Assign the user's words to the prompt's arguments in order. The last argument takes the rest."""
    wanted = prompt.arguments or []
    words = split_words(text)
    if len(wanted) == 1 and text:
        words = [text]
    elif wanted and len(words) > len(wanted):
        words[len(wanted) - 1 :] = [" ".join(words[len(wanted) - 1 :])]
    if missing := [argument.name for argument in wanted[len(words) :] if argument.required]:
        raise UsageError(f"This prompt needs: {', '.join(missing)}. Write them after its name.")
    arguments = {argument.name: word for argument, word in zip(wanted, words, strict=False)}
    expanded = await server.request(lambda connection: connection.get_prompt(prompt.name, arguments))
    return expanded if wanted else f"{expanded}\n\n{text}".strip()
