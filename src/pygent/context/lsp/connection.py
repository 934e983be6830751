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
    """The server did not start, has ended, or does not speak the protocol."""


class Connection:
    """One running server. `on_notification` gets the method and parameters of what it says unasked."""

    def __init__(self, process: asyncio.subprocess.Process, on_notification: Callable[[str, Json], None]) -> None:
        self._process, self._on_notification = process, on_notification
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, launch: Launch, on_notification: Callable[[str, Json], None]) -> Self:
        """Start a server in a process group of its own."""
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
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
        """Tell the server something."""
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Any:
        """Ask the server something, and wait for as long as it takes."""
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
        """End the server and all that it started. It holds nothing that needs saving."""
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
        """Take messages until the server ends or says something that is not one."""
        stream = self._process.stdout
        assert stream
        with suppress(EOFError, asyncio.LimitOverrunError, OSError, ValueError, LookupError, TypeError, AttributeError):
            while True:
                length = re.search(rb"content-length: *(\d+)", await stream.readuntil(b"\r\n\r\n"), re.IGNORECASE)
                if not length or int(length[1]) > MAX_MESSAGE:
                    return
                self._take(json.loads(await stream.readexactly(int(length[1]))))

    def _take(self, message: Json) -> None:
        if "method" not in message:
            if (answer := self._waiting.get(message["id"])) and not answer.done():
                answer.set_result(message)
        elif "id" not in message:
            self._on_notification(message["method"], message.get("params") or {})
        elif message["method"] == "workspace/configuration":
            self._send({"id": message["id"], "result": [None] * len(message["params"]["items"])})
        else:  # Also to `workspace/applyEdit`: a server never writes by itself.
            result = {"applied": False} if message["method"] == "workspace/applyEdit" else None
            self._send({"id": message["id"], "result": result})
