"""JSON-RPC with a language server over its standard input and output."""

import asyncio
import itertools
import json
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from pygent.errors import ToolError
from pygent.messages import Json
from pygent.workspace import reaper
from pygent.workspace.process import Launch

MAX_MESSAGE = 64_000_000


class ServerGoneError(ToolError):
    """The server failed to start, has exited, or does not speak the protocol."""


class Connection:
    """A running server. `on_notification` receives the method and parameters of each notification."""

    def __init__(self, process: asyncio.subprocess.Process, on_notification: Callable[[str, Json], None]) -> None:
        self._process = process
        self._on_notification = on_notification
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, launch: Launch, on_notification: Callable[[str, Json], None]) -> Self:
        """Start a server in its own process group."""
        pipe = asyncio.subprocess.PIPE
        nowhere = asyncio.subprocess.DEVNULL
        try:
            process = await asyncio.create_subprocess_exec(
                *launch.argv,
                cwd=launch.cwd,
                env=launch.env,
                stdin=pipe,
                stdout=pipe,
                stderr=nowhere,
                start_new_session=True,
            )
        except OSError as error:
            raise ServerGoneError(f"could not be started ({error.strerror})") from None
        reaper.watch(process.pid)
        return cls(process, on_notification)

    def notify(self, method: str, params: Json) -> None:
        """Send a notification."""
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Any:
        """Send a request and wait for its result, with no timeout."""
        number = next(self._ids)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            await asyncio.wait([answer, self._reader], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not answer.done():
            raise ServerGoneError("stopped answering")
        if error := answer.result().get("error"):
            raise ToolError(f"The language server says: {error.get('message')}")
        return answer.result().get("result")

    async def close(self) -> None:
        """Kill the server and its child processes. It has no state that needs saving."""
        reaper.send([-self._process.pid], signal.SIGKILL)
        reaper.release(self._process.pid)
        self._reader.cancel()
        await asyncio.wait([self._reader])
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.communicate(b""), 2)

    def _send(self, message: Json) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            body = json.dumps({"jsonrpc": "2.0", **message}).encode()
            self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        """Read messages until the server exits or sends something invalid."""
        stream = self._process.stdout
        assert stream
        with suppress(EOFError, asyncio.LimitOverrunError, OSError, ValueError, LookupError, TypeError, AttributeError):
            while True:
                length = re.search(rb"content-length: *(\d+)", await stream.readuntil(b"\r\n\r\n"), re.IGNORECASE)
                if not length or int(length[1]) > MAX_MESSAGE:
                    return
                self._handle_message(json.loads(await stream.readexactly(int(length[1]))))

    def _handle_message(self, message: Json) -> None:
        if "method" not in message:
            if (answer := self._waiting.get(message["id"])) and not answer.done():
                answer.set_result(message)
        elif "id" not in message:
            self._on_notification(message["method"], message.get("params") or {})
        elif message["method"] == "workspace/configuration":
            self._send({"id": message["id"], "result": [None] * len(message["params"]["items"])})
        else:  # This includes `workspace/applyEdit`: a server may never write files by itself.
            result = {"applied": False} if message["method"] == "workspace/applyEdit" else None
            self._send({"id": message["id"], "result": result})
