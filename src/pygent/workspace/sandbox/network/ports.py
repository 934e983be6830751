"""Forwards the ports that a sandboxed command listens on to the user's loopback."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from pygent.workspace.process import Command
from pygent.workspace.sandbox.network.namespace import Namespace
from pygent.workspace.sandbox.network.streams import cancel_all, forward

POLL_SECONDS = 0.2
MAX_PORTS = 32


async def forward_ports(
    namespace: Namespace, command: Command, ports: dict[int, int], announce: Callable[[int], None], *, same_port: bool
) -> None:
    """Keep a command's ports forwarded until cancelled.

    Args:
        namespace: The network that the command is in.
        command: The command.
        ports: Is kept up to date with the user's port for each port inside.
        announce: Is called with each port inside, once it is forwarded.
        same_port: Whether to use the same port number outside, if it is free.
    """
    forwards: dict[int, list[asyncio.Task[None]]] = {}
    known: set[int] = set()
    owned: set[int] = set()
    try:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            listeners = await asyncio.to_thread(namespace.listeners)
            if listeners.keys() - known:
                owned = await asyncio.to_thread(lambda: _socket_inodes(command.processes()))
            known = set(listeners)
            wanted = {port: address for inode, (address, port) in listeners.items() if inode in owned}
            for port in forwards.keys() - wanted.keys():
                del ports[port]
                await cancel_all(forwards.pop(port))
            for port in sorted(wanted.keys() - forwards.keys())[: MAX_PORTS - len(forwards)]:
                if outside := (_listen(port) if same_port else []) or _listen(0):
                    # Connections stay open if the server stops listening, as they would outside.
                    connect = partial(namespace.connect, wanted[port], port)
                    forwards[port] = [asyncio.create_task(forward(each, connect, keep=True)) for each in outside]
                    ports[port] = outside[0].getsockname()[1]
                    announce(port)
    finally:
        ports.clear()
        await cancel_all([task for tasks in forwards.values() for task in tasks])


def _listen(port: int) -> list[socket.socket]:
    """Listen on the user's loopback. Returns nothing if the user has that port in use, for IPv4 or for IPv6."""
    listeners = []
    try:
        listeners.append(socket.create_server(("127.0.0.1", port)))
        listeners.append(socket.create_server(("::1", listeners[0].getsockname()[1]), family=socket.AF_INET6))
    except OSError as error:
        if listeners and error.errno == errno.EADDRINUSE:
            listeners.pop().close()
    return listeners


def _socket_inodes(pids: Iterable[int]) -> set[int]:
    inodes = set()
    for pid in pids:
        with suppress(OSError):  # A process can end, or close a file, at any moment.
            for name in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    if (target := os.readlink(f"/proc/{pid}/fd/{name}")).startswith("socket:["):
                        inodes.add(int(target[8:-1]))
    return inodes
