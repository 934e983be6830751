"""Talks to one MCP server through the SDK, and converts its responses to pygent's own types."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from pygent import __version__
from pygent.config.http import http_client
from pygent.config.settings import MCPServerSettings, Settings
from pygent.core.permissions.path_classifier import project_folders
from pygent.errors import ToolError
from pygent.extensions.mcp.listing import LISTS, shorten, usable_page
from pygent.extensions.mcp.oauth import stored_auth, uses_oauth
from pygent.messages import Image, Json
from pygent.tools.context import ToolResult
from pygent.workspace.current_draft import wait_for_draft

Elicit = Callable[[Json], Awaitable[Json]]

MAX_PAGES = 1000
MAX_INSTRUCTIONS = 4096
RESUBSCRIBE_SECONDS = 10
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

# With no handler, Python would print the SDK's tracebacks on the user's terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class SignInRequiredError(ToolError):
    """The server wants an OAuth token. `scopes` are those that the present token lacks."""

    def __init__(self, reason: str, scopes: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.scopes = scopes


class Connection:
    """A connected server, and what it offers.

    Args:
        transport: The SDK's transport.
        roots: The folders that the server is told to work in.
        elicit: Answers the parameters of an `elicitation/create` request with its result.

    Attributes:
        skipped: A description of each tool or prompt that cannot be used.
        stale: Set when the server has announced that its tools or prompts changed.
    """

    def __init__(self, transport: Any, roots: Sequence[Path], elicit: Elicit) -> None:
        self.tools: list[types.Tool] = []
        self.prompts: list[types.Prompt] = []
        self.skipped: dict[str, None] = {}
        self.stale = asyncio.Event()
        self._roots = roots
        self._elicit = elicit
        self.client = Client(
            transport,
            client_info=types.Implementation(name="pygent", version=__version__),
            cache=None,
            list_roots_callback=self._list_roots,
            elicitation_callback=self._answer,
            message_handler=self._notice_change,
            middleware=[self._skip_unusable],
        )

    @property
    def instructions(self) -> str:
        """What the server wants the model to know about its tools."""
        return shorten((self.client.instructions or "").strip(), MAX_INSTRUCTIONS)

    @property
    def has_resources(self) -> bool:
        """Whether the server offers resources."""
        return self.client.server_capabilities.resources is not None

    async def read_lists(self) -> None:
        """Fetch the tools and the prompts."""
        self.stale.clear()
        self.skipped = {}
        offers = self.client.server_capabilities
        self.tools = await _pages(self.client.list_tools, "tools") if offers.tools else []
        self.prompts = await _pages(self.client.list_prompts, "prompts") if offers.prompts else []

    async def subscribe(self) -> None:
        """Listen for changes to the lists, until cancelled. Servers before 2026-07-28 send them without this."""
        offers = self.client.server_capabilities
        tools = bool(offers.tools and offers.tools.list_changed)
        prompts = bool(offers.prompts and offers.prompts.list_changed)
        while tools or prompts:
            try:
                async with self.client.listen(tools_list_changed=tools, prompts_list_changed=prompts) as changes:
                    self.stale.set()  # A change before this moment was not announced.
                    async for _ in changes:
                        self.stale.set()
            except SubscriptionLost:
                pass
            except Exception:  # It cannot be subscribed to, or it is lost, which the next request reports.
                return
            await asyncio.sleep(RESUBSCRIBE_SECONDS)

    async def call_tool(self, name: str, arguments: Json, progress: ProgressFnT, *, takes_images: bool) -> ToolResult:
        """Call one of its tools."""
        try:
            result = await self.client.call_tool(name, arguments, progress_callback=progress)
        except MCPError as error:
            if error.code != types.URL_ELICITATION_REQUIRED:
                raise
            for request in types.ElicitationRequiredErrorData.model_validate(error.data).elicitations:
                if (await self._answer(None, request)).action != "accept":
                    raise
            result = await self.client.call_tool(name, arguments, progress_callback=progress)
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

    async def _list_roots(self, context: object) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate(
            {"roots": [{"uri": folder.as_uri(), "name": folder.name} for folder in self._roots if folder.is_dir()]}
        )

    async def _answer(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        return types.ElicitResult.model_validate(await self._elicit(params.model_dump(by_alias=True)))

    async def _notice_change(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self.stale.set()

    async def _skip_unusable(self, message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
        """Filter a list before the SDK validates it, which would reject all of it for one bad item."""
        result = await call_next(message)
        if message.method in LISTS:
            result, skipped = usable_page(message.method, self.client.protocol_version, result)
            self.skipped |= dict.fromkeys(skipped)
        return result


@asynccontextmanager
async def connect(
    settings: MCPServerSettings, project: Settings, elicit: Elicit, errors: TextIO
) -> AsyncIterator[Connection]:
    """Connect to a server, and list what it offers. A program starts in the project's root, and writes to `errors`."""
    async with AsyncExitStack() as stack:
        transport: Any
        if settings.command:
            await wait_for_draft()
            command = StdioServerParameters(
                command=settings.command, args=settings.args, env=settings.env, cwd=project.root
            )
            transport = stdio_client(command, errors)
        else:
            url = str(settings.url)
            auth = await stored_auth(settings)
            # With a token, a 401 must reach the SDK, which refreshes the token and tries again.
            hooks = {"response": [] if auth else [partial(_check_access, uses_oauth(settings))]}
            make_client = partial(_http_client, event_hooks=hooks)
            if settings.transport == "sse" or (not settings.transport and url.rstrip("/").endswith("/sse")):
                transport = sse_client(url, settings.headers, settings.timeout, 86_400, make_client, auth)
            else:
                http = make_client(settings.headers, httpx2.Timeout(settings.timeout, read=None), auth)
                transport = streamable_http_client(url, http_client=await stack.enter_async_context(http))
        connection = Connection(transport, project_folders(project), elicit)
        await stack.enter_async_context(connection.client)
        await connection.read_lists()
        yield connection


def is_lost(error: Exception) -> bool:
    """Return whether an error means that the connection is lost, not just that one request failed."""
    return isinstance(error, ConnectionClosedError | SessionNotFoundError)


def sign_in_required(error: BaseException) -> SignInRequiredError | None:
    """Return the reason, if an error means that the user must sign in."""
    if isinstance(error, AuthorizationRequiredError):
        if error.challenge and error.challenge.insufficient_scope:
            return SignInRequiredError("it needs more access than you granted", error.challenge.scopes)
        return SignInRequiredError("your sign-in has expired")
    return error if isinstance(error, SignInRequiredError) else None


def _http_client(headers: Json | None = None, timeout: Any = None, auth: Any = None, **options: Any) -> Any:
    return http_client(httpx2, headers=headers, timeout=timeout, auth=auth, **options)


async def _check_access(can_sign_in: bool, response: httpx2.Response) -> None:
    is_optional_stream = response.request.method != "POST" and "mcp-protocol-version" in response.request.headers
    if response.status_code in (401, 403) and not is_optional_stream:
        answer = f"it answered {response.status_code} {response.reason_phrase}"
        if can_sign_in and response.status_code == 401:
            raise SignInRequiredError(answer)
        raise ToolError(f"{answer}. Check its `headers`")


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
