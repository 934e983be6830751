"""Offers the servers' tools and resources to the model, and their prompts to the user."""

import asyncio
import hashlib
import re
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from pygent.core.parts import AgentContext, Feature, PromptCommand, Turn
from pygent.errors import UsageError
from pygent.events import Notice
from pygent.extensions.mcp.config import configured_servers
from pygent.extensions.mcp.server import Server
from pygent.extensions.skills import split_words
from pygent.messages import Json, ToolCall
from pygent.tools.base import Function, Tool
from pygent.tools.context import ToolContext, ToolResult

if TYPE_CHECKING:
    from mcp.types import Prompt

MAX_NAME = 64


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


class MCP(Feature):
    """Starts the MCP servers in the background, and registers each one's tools and prompts when it is ready."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        configured = configured_servers(parts.settings, self._warn)
        self.servers = [Server(name, entry, parts.settings, self._changed) for name, entry in configured.items()]
        self._named: set[str] = set()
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
                await server.settled()
        elif not self.parts.tools.find(call.name):
            for server in self.servers:
                if call.name.startswith(_prefix(server)):
                    await server.ready()
        return call

    async def await_prompts(self, command: str) -> None:
        """Wait for the server that a slash command names, if any. Raises a `ToolError` if it is not running."""
        for server in self.servers:
            if command.startswith(_command_name(server, "")):
                await server.ready()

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
            if server.name not in self._named:
                self._named.add(server.name)
                self._warn(f"The MCP server {server.name} failed: {server.problem}")
            return
        tools: list[Tool] = [
            RemoteTool(_caller(server, tool.name), tool.name, tool.description, schema=tool.input_schema)
            for tool in connection.tools
        ]
        for tool in [*tools, *(_resource_tools(server) if connection.has_resources else ())]:
            tool.name = _tool_name(server, tool.name)
            tool.source = _source(server)
            tool.deferred = True
            if not self.parts.tools.find(tool.name):
                self.parts.tools.add(tool)
        for prompt in connection.prompts:
            name = _command_name(server, prompt.name)
            summary = (prompt.description or "").strip().partition("\n")[0]
            self.parts.commands[name] = PromptCommand(name, summary, partial(_expand, server, prompt))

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
        return await server.request(
            lambda connection: connection.call_tool(name, arguments, takes_images=context.takes_images)
        )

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
