"""Serves one sandboxed command: its proxy, its forwarded ports, and the notes for the model when it ends."""

import asyncio
import socket
import time
import weakref
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from pygent.errors import RefusedError
from pygent.workspace.process import Command, Monitor
from pygent.workspace.sandbox.call import Destination, SandboxedCall
from pygent.workspace.sandbox.denials import hints
from pygent.workspace.sandbox.mounts import MountTable
from pygent.workspace.sandbox.network import upstream
from pygent.workspace.sandbox.network.namespace import Namespace
from pygent.workspace.sandbox.network.ports import forward_ports
from pygent.workspace.sandbox.network.proxy import Proxy
from pygent.workspace.sandbox.network.streams import Stream, cancel_all, relay, serve

MAX_REPORTS = 8
_PROXY_VARIABLES = (
    *("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"),
    # A proxy in these programs' own config files would win over the usual variables.
    *("npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY"),
)


class SandboxMonitor(Monitor):
    """The sandbox's side of one command.

    Args:
        call: The call that runs it.
        settle: Is called in a thread when the command has ended.
        is_draft: Whether it works in a draft, which must not take the user's ports or use them without approval.

    Attributes:
        mounts: What the command sees.
        files: What is closed when the command ends, or if it never starts.
    """

    def __init__(self, call: SandboxedCall, settle: Callable[["SandboxMonitor"], None], *, is_draft: bool) -> None:
        super().__init__(call.kind)
        self.mounts = MountTable(())
        self.files = ExitStack()
        weakref.finalize(self, self.files.close)
        self._call = call
        self._settle = settle
        self._command: Command | None = None
        self._listener: socket.socket | None = None
        self._namespace: Namespace | None = None
        self._is_draft = is_draft
        self._servers: list[asyncio.Task[None]] = []
        self._questions: set[asyncio.Task[bool]] = set()
        self._reported: set[str] = set()
        self._is_interrupted = False
        self._waiting_since = 0.0
        self._waited = 0.0

    def open_proxy(self, namespace: Namespace | None, env: dict[str, str]) -> dict[str, str]:
        """Listen for the command's connections. Returns its environment, with this proxy in place of the user's."""
        self._namespace = namespace
        listener = namespace.listen("127.0.0.1", 0) if namespace else socket.create_server(("127.0.0.1", 0))
        self._listener = self.files.enter_context(listener)
        kept = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
        kept |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{listener.getsockname()[1]}")
        return kept | dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1") | {"NODE_USE_ENV_PROXY": "1"}

    def start(self, command: Command) -> None:
        """Start serving the command's network."""
        self._command = command
        work: list[Coroutine[Any, Any, None]] = []
        namespace = self._namespace
        if self._listener:
            connect_inside = namespace.connect if namespace else lambda host, port: upstream.connect([host], port)
            work.append(serve(self._listener, Proxy(self._permit, connect_inside, self._report).handle))
        if namespace:
            work.append(forward_ports(namespace, command, self.ports, self._announce, same_port=not self._is_draft))
            # Any running command may accept another's connection here, so connections outlast the command.
            copies = [self.files.enter_context(listener.dup()) for listener in namespace.host_listeners]
            work += [serve(copy, self._reach_host_port, keep=True) for copy in copies]
        self._servers = [asyncio.create_task(each) for each in work]

    def interrupt(self) -> None:
        """Withdraw the questions that the user has not answered."""
        self._is_interrupted = True
        for question in self._questions:
            question.cancel()

    async def finish(self, status: int | None) -> None:
        """Close the command's network, keep its changes to git, and explain what the sandbox denied it."""
        try:
            await cancel_all(self._servers)
            if status and self._questions and not self._is_interrupted:
                answers = await asyncio.gather(*self._questions, return_exceptions=True)
                if any(isinstance(answer, bool) for answer in answers):
                    self._report("The user allowed the connection after the command had given up. Run it again.")
            await cancel_all(list(self._questions))
        finally:
            self.files.close()
            await asyncio.to_thread(self._settle, self)
        if command := self._command:
            explain = partial(hints, failed=bool(status), has_proxy=bool(self._listener))
            self.notes += explain(command.recent_output(), self._call.kind, self.mounts, command.launch.cwd)
        self._command = None

    def take_waited_seconds(self) -> float:
        """How long the command has waited for the user since the previous call of this method."""
        self._count_waiting()
        waited = self._waited
        self._waited = 0.0
        return waited

    def _count_waiting(self) -> None:
        now = time.monotonic()
        if self._questions:
            self._waited += now - self._waiting_since
        self._waiting_since = now

    async def _permit(self, destination: Destination) -> bool:
        """Decide on a connection. The question stays open if the client gives up, since it will try again."""
        self._count_waiting()
        question = asyncio.ensure_future(self._call.permit(destination))
        self._questions.add(question)
        question.add_done_callback(self._answered)
        return await asyncio.shield(question)

    def _answered(self, question: asyncio.Task[bool]) -> None:
        self._count_waiting()
        self._questions.discard(question)
        if not question.cancelled() and isinstance(error := question.exception(), RefusedError):
            self._report(str(error))

    async def _reach_host_port(self, client: Stream) -> None:
        port = client.writer.get_extra_info("sockname")[1]
        with suppress(RefusedError):
            if self._is_draft:  # A draft cannot take back what it does to the user's database.
                await self._permit(Destination("localhost", port, "host port"))
            with closing(await upstream.connect(["127.0.0.1", "::1"], port)) as server:
                await relay(client, server)

    def _announce(self, port: int) -> None:
        """Report a forwarded port. Tests open many, so in the foreground only one that had to move is reported."""
        has_moved = self.ports[port] != port
        is_background = bool(self._command and self._command.line)
        if is_background or (has_moved and not self._is_draft):
            text = f"Port {port} of the sandbox is open at http://127.0.0.1:{self.ports[port]}"
            if self._report(f"{text} for the user."):
                self._call.notify(text)

    def _report(self, text: str) -> bool:
        """Add a note for the model, and return whether it is new."""
        if text in self._reported or len(self._reported) >= MAX_REPORTS:
            return False
        self._reported.add(text)
        self.notes.append(f"[{text}]")
        return True
