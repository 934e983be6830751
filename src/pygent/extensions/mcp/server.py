"""The lifecycle of one MCP server: starting in the background, reporting a failure, and stopping."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from pygent.config.scripts import check_scripts
from pygent.config.secrets import redact
from pygent.config.settings import MCPServerSettings, Settings
from pygent.errors import PygentError, ToolError, UsageError, explain
from pygent.extensions.mcp.deadlines import Deadlines
from pygent.messages import Json
from pygent.prompter import QuestionCallback
from pygent.tools.base import invoke
from pygent.tools.context import ToolContext, ToolResult

if TYPE_CHECKING:
    from pygent.extensions.mcp.connection import Connection

T = TypeVar("T")

REFRESH_INTERVAL = 1  # The fewest seconds between two fetches of its lists in the background.


class Server:
    """One configured server. If it is lost after having worked, or needs a sign-in, the next request restarts it.

    Args:
        name: Its name in the config.
        settings: How to start or reach it.
        project: The agent's settings. A program starts in their root.
        on_change: Called when it has become ready, when its tools or prompts have changed, and when it has failed.
        ask: Asks the user a question of the server's.

    Attributes:
        connection: Set while it is ready.
        problem: Why it failed, if it did.
        launched: Set once the SDK is loaded, which is when its timeout starts.
    """

    def __init__(
        self,
        name: str,
        settings: MCPServerSettings,
        project: Settings,
        on_change: Callable[["Server"], None] = lambda _: None,
        ask: QuestionCallback | None = None,
    ) -> None:
        self.name = name
        self.settings = settings
        self._project = project
        self._on_change = on_change
        self._ask = ask
        self._one_form = asyncio.Lock()
        self._one_refresh = asyncio.Lock()
        self._deadlines = Deadlines()
        self.connection: Connection | None = None
        self.problem = ""
        self.launched = asyncio.Event()
        self._settled = asyncio.Event()
        self._stop = asyncio.Event()
        self._has_worked = False
        self._needs_sign_in = False
        self._task: asyncio.Task[None] | None = None
        self._errors: TextIO | None = None
        self._sdk: Any = None

    @property
    def status(self) -> str:
        """A description of its state."""
        if connection := self.connection:
            counts = {"tool": len(connection.tools), "prompt": len(connection.prompts)}
            offers = ", ".join(f"{count} {kind}{'' if count == 1 else 's'}" for kind, count in counts.items())
            return "; skipped ".join([f"ready: {offers}", *connection.skipped])
        return f"failed: {self.problem}" if self.problem else "starting"

    def start(self) -> None:
        """Begin connecting."""
        self._settled.clear()
        self._stop.clear()
        self.problem = ""
        self._needs_sign_in = False
        self._task = asyncio.create_task(self._hold_connection())

    async def settled(self) -> None:
        """Wait until it is ready or has failed."""
        await self._settled.wait()

    async def close(self) -> None:
        """Disconnect, and stop its program."""
        if self._task:
            # A second cancel would interrupt its clean-up.
            if not self._settled.is_set() and not self._task.cancelling():
                self._task.cancel()
            self._stop.set()
            await asyncio.wait([self._task])

    async def revive(self) -> None:
        """Start it again if that can help, and wait until it has failed or its lists are up to date."""
        if self.problem and (self._has_worked or self._needs_sign_in):
            await self.close()
            if self.problem:
                self.start()
        await self.settled()
        await self._refresh()

    async def ready(self) -> "Connection":
        """Wait for its connection, or raise a `ToolError` that says why there is none."""
        await self.revive()
        if not self.connection:
            raise ToolError(f"The MCP server {self.name} is not running: {self.problem}")
        return self.connection

    async def request(self, send: Callable[["Connection"], Awaitable[T]]) -> T:
        """Send a request, within its timeout. Every failure is raised as a `ToolError`."""
        async with self._request() as (connection, _):
            return await send(connection)

    async def call_tool(self, name: str, arguments: Json, context: ToolContext) -> ToolResult:
        """Call one of its tools. Its progress is shown, and restarts the timeout."""
        async with self._request() as (connection, extend_timeout):

            async def show(progress: float, total: float | None, message: str | None) -> None:
                extend_timeout()
                amount = f"{progress:g} of {total:g}" if total else f"{progress:g}"
                context.show(f"{amount} {(message or '')[:200]}".strip() + "\n")

            result = await connection.call_tool(name, arguments, show, takes_images=context.takes_images)
        await self._refresh()
        return result

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[tuple["Connection", Callable[[], None]]]:
        connection = await self.ready()
        try:
            async with self._deadlines.request(self.settings.timeout) as extend_timeout:
                yield connection, extend_timeout
        except Exception as error:
            problem = self._explain(error)
            if self._sdk.is_lost(error):
                self._fail(problem)
            raise ToolError(f"The MCP server {self.name} failed: {problem}") from None

    async def _refresh(self) -> None:
        """Fetch its lists again if it has announced a change. If that fails, the previous ones stay."""
        async with self._one_refresh:
            if (connection := self.connection) and connection.stale.is_set():
                with suppress(Exception):
                    async with asyncio.timeout(self.settings.timeout):
                        await connection.read_lists()
                    self._on_change(self)

    async def _watch(self, connection: "Connection") -> None:
        while not self._stop.is_set():
            await connection.stale.wait()
            await self._refresh()
            await asyncio.sleep(REFRESH_INTERVAL)

    async def _elicit(self, request: Json) -> Json:
        from pygent.extensions.mcp.elicitation import elicit

        async def ask() -> Json | None:
            async with self._one_form:
                return await elicit(self.name, request, self._ask) if self._ask else None

        return await self._deadlines.wait_for_user(ask) or {"action": "cancel"}

    async def _hold_connection(self) -> None:
        """Hold the connection. The SDK must enter and leave its contexts in one task."""
        with tempfile.TemporaryFile("a+", errors="replace") as self._errors:
            try:
                await asyncio.to_thread(self._check)
                self._sdk = await invoke(import_module, "pygent.extensions.mcp.connection")
                self.launched.set()
                async with (
                    asyncio.timeout(self.settings.timeout) as limit,
                    self._sdk.connect(self.settings, self._project, self._elicit, self._errors) as connection,
                    asyncio.TaskGroup() as tasks,
                ):
                    self.connection = connection
                    limit.reschedule(None)
                    self._has_worked = True
                    self._on_change(self)
                    self._settled.set()
                    watchers = [tasks.create_task(work) for work in (connection.subscribe(), self._watch(connection))]
                    await self._stop.wait()
                    for watcher in watchers:
                        watcher.cancel()
            except Exception as error:
                self._fail(self._explain(error))
            finally:
                self.connection = None
                self.launched.set()
                self._settled.set()

    def _check(self) -> None:
        """Check what can be checked without importing the SDK."""
        command = self.settings.command
        url = self.settings.url
        if bool(command) == bool(url):
            raise UsageError("it needs a `command` or a `url`, and not both")
        if url and not url.startswith(("http://", "https://")):
            raise UsageError("its `url` must start with http:// or https://")
        if command and self._has_worked:
            check_scripts(" ".join([command, *self.settings.args]), self._project)
        path = self.settings.env.get("PATH")
        if command and not shutil.which(self._project.root / command if os.sep in command else command, path=path):
            fix = "Put its arguments in `args`" if " " in command else "Install it, or give its full path"
            raise UsageError(f'there is no program "{command}". {fix}')

    def _fail(self, problem: str) -> None:
        if not self._stop.is_set():
            self.connection = None
            self.problem = problem
            self._stop.set()
            self._on_change(self)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"it gave no answer in {self.settings.timeout:g} s. Fix it, or raise its `timeout`."
        if self._sdk and (required := self._sdk.sign_in_required(error)):
            self._needs_sign_in = True
            scopes = [word for scope in required.scopes for word in ("--scope", scope)]
            return f"{required}. Sign in with `{shlex.join(['pygent', 'mcp', 'login', self.name, *scopes])}`."
        cause = str(error) if isinstance(error, PygentError) else getattr(error, "message", None) or explain(error)
        cause = cause.partition("\n")[0].rstrip(".") + "."
        if self._errors and self._sdk and self._sdk.is_lost(error):
            with suppress(ValueError, IndexError):  # The file is closed, or empty.
                size = os.fstat(descriptor := self._errors.fileno()).st_size
                words = os.pread(descriptor, 500, max(size - 500, 0)).decode(errors="replace").strip().splitlines()
                cause += f" Its last output: {words[-1]}"
        return redact(cause, self._project)
