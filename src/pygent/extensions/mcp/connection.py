"""Talks to one MCP server through the SDK, and converts its responses to pygent's own types."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from pygent import __version__
from pygent.config.http import http_client
from pygent.config.settings import MCPServerSettings
from pygent.errors import ToolError
from pygent.messages import Image, Json
from pygent.tools.context import ToolResult
from pygent.workspace.current_draft import wait_for_draft

MAX_PAGES = 1000
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

# With no handler, Python would print the SDK's tracebacks on the user's terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


@dataclass
class Connection:
    """A connected server, and what it offers."""

    client: Client
    tools: list[types.Tool] = field(default_factory=list)
    prompts: list[types.Prompt] = field(default_factory=list)
    has_resources: bool = False

    async def call_tool(self, name: str, arguments: Json, *, takes_images: bool) -> ToolResult:
        """Call one of its tools."""
        result = await self.client.call_tool(name, arguments)
        shown = [
            block
            for block in result.content
            if takes_images and isinstance(block, types.ImageContent) and block.mime_type in IMAGE_TYPES
        ]
        text = _text(block for block in result.content if block not in shown)
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        images = tuple(Image(block.mime_type, block.data) for block in shown)
        return ToolResult(text or "[No text.]", ok=not result.is_error, images=images)

    async def list_resources(self) -> str:
        """Return a line for each resource and each resource template."""
        found = [(item.uri, item) for item in await _pages(self.client.list_resources, "resources")]
        templates = await _pages(self.client.list_resource_templates, "resource_templates")
        found += [(item.uri_template, item) for item in templates]
        return "\n".join(f"{uri}  {item.description or item.name}" for uri, item in found) or "It has no resources."

    async def read_resource(self, uri: str) -> str:
        """Return a resource's text."""
        return _text((await self.client.read_resource(uri)).contents)

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> str:
        """Return a prompt's messages as one text."""
        return _text(message.content for message in (await self.client.get_prompt(name, arguments)).messages)


@asynccontextmanager
async def connect(settings: MCPServerSettings, root: Path, errors: TextIO) -> AsyncIterator[Connection]:
    """Start or connect to a server, and list what it offers. A program's stderr goes to `errors`."""
    async with AsyncExitStack() as stack:
        transport: Any
        if settings.command:
            await wait_for_draft()
            program = StdioServerParameters(command=settings.command, args=settings.args, env=settings.env, cwd=root)
            transport = stdio_client(program, errors)
        elif settings.transport == "sse" or (not settings.transport and str(settings.url).rstrip("/").endswith("/sse")):
            transport = sse_client(str(settings.url), settings.headers, settings.timeout, 86_400, _http_client)
        else:
            timeout = httpx2.Timeout(settings.timeout, read=None)
            hooks = {"response": [_check_access]}
            http = _http_client(headers=settings.headers, timeout=timeout, event_hooks=hooks)
            transport = streamable_http_client(str(settings.url), http_client=await stack.enter_async_context(http))
        identity = types.Implementation(name="pygent", version=__version__)
        client = await stack.enter_async_context(Client(transport, client_info=identity, cache=None))
        offers = client.server_capabilities
        yield Connection(
            client,
            await _pages(client.list_tools, "tools") if offers.tools else [],
            await _pages(client.list_prompts, "prompts") if offers.prompts else [],
            offers.resources is not None,
        )


def is_lost(error: Exception) -> bool:
    """Return whether an error means that the connection is lost, not just that one request failed."""
    return isinstance(error, ConnectionClosedError | SessionNotFoundError)


def _http_client(headers: Json | None = None, timeout: Any = None, auth: Any = None, **options: Any) -> Any:
    return http_client(httpx2, headers=headers, timeout=timeout, auth=auth, **options)


async def _check_access(response: httpx2.Response) -> None:
    if response.status_code in (401, 403) and response.request.method == "POST":
        raise ToolError(f"it answered {response.status_code} {response.reason_phrase}. Check its `headers`")


async def _pages(fetch: Callable[..., Awaitable[Any]], key: str) -> list[Any]:
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MAX_PAGES:
        try:
            page = await fetch(cursor=cursors[-1])
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:  # Some servers announce more than they have.
                raise
            break
        items += getattr(page, key)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return items


def _text(blocks: Iterable[Any]) -> str:
    lines = []
    for block in blocks:
        block = getattr(block, "resource", block)
        if isinstance(block, types.ResourceLink):
            lines.append(f"[Resource: {block.uri}]")
        else:
            lines.append(block.text if hasattr(block, "text") else f"[{block.mime_type or 'Binary'} data, not shown.]")
    return "\n".join(lines)
