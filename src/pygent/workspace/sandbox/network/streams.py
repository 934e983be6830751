"""Accepts connections, and copies bytes between them in bounded memory."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing, suppress
from typing import Any, NamedTuple

CHUNK_BYTES = 1 << 18
MAX_CONNECTIONS = 200  # On one port. More wait their turn, so that pygent does not run out of file descriptors.

_connections: set[asyncio.Task[None]] = set()  # The event loop keeps only weak references to tasks.


class Stream(NamedTuple):
    """Both directions of a connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, data: bytes) -> None:
        """Write, and wait until the other side has room for more."""
        self.writer.write(data)
        await self.writer.drain()

    def close(self) -> None:
        """Close the connection, once what was written has been sent."""
        self.writer.close()


Connect = Callable[[], Awaitable[Stream]]


async def serve(listener: socket.socket, handle: Callable[[Stream], Awaitable[None]], *, keep: bool = False) -> None:
    """Handle each connection until cancelled, then close the listener and, unless `keep` is set, the connections."""
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()

    async def run(accepted: socket.socket) -> None:
        with suppress(OSError), closing(Stream(*await asyncio.open_connection(sock=accepted))) as client:
            await handle(client)

    with listener:
        listener.setblocking(False)
        try:
            while True:
                if len(tasks) >= MAX_CONNECTIONS:
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                try:
                    task = asyncio.create_task(run((await loop.sock_accept(listener))[0]))
                except OSError:  # The client gave up, or there are too many open files.
                    await asyncio.sleep(0.1)
                    continue
                for group in (tasks, _connections):
                    group.add(task)
                    task.add_done_callback(group.discard)
        finally:
            loop.remove_reader(listener)
            for task in () if keep else tasks:
                task.cancel()


async def forward(listener: socket.socket, connect: Connect, *, keep: bool = False) -> None:
    """Join each connection on a listener to a new one from `connect`, as `serve` does."""

    async def handle(client: Stream) -> None:
        with closing(await connect()) as server:
            await relay(client, server)

    await serve(listener, handle, keep=keep)


async def relay(one: Stream, other: Stream) -> None:
    """Copy in both directions, until both have ended or one has failed."""
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(_copy(one, other))
            group.create_task(_copy(other, one))
    except* OSError:
        pass  # The caller closes both, and that is all that either side can be told.


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel tasks, and wait until they have cleaned up."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _copy(source: Stream, sink: Stream) -> None:
    while data := await source.reader.read(CHUNK_BYTES):
        await sink.send(data)
    if sink.writer.can_write_eof():
        sink.writer.write_eof()
    else:
        sink.close()
