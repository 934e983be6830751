"""The network namespace that one session's commands share on Linux.

A socket belongs to the namespace in which it was created. So the process that holds the namespace only creates sockets
and hands them to pygent, which can then listen and connect inside.
"""

import asyncio
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pygent.workspace.sandbox.network.streams import Stream

# It ends when its connection to pygent does, so it never outlives pygent.
_HOLDER = """
import _socket, os, sys
channel = _socket.socket(fileno=0)
channel.send(b"%d" % os.getpid())
while family := channel.recv(1):
    try:
        made = _socket.socket(family[0])
        number = made.fileno().to_bytes(4, sys.byteorder)
        channel.sendmsg([family], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
        made.close()
    except OSError:
        channel.send(family)
"""
_TIMEOUT = 20
_LISTENING = "0A"


class Namespace:
    """A network with nothing but a loopback.

    Args:
        unshare: A program that runs its arguments in a new network namespace.
        host_ports: The ports inside that lead to the same ports of the user's loopback.

    Attributes:
        pid: The process that holds it.
        host_listeners: The sockets that listen on `host_ports`.

    Raises:
        ChildProcessError: It could not be created. The message is what the program printed.
    """

    def __init__(self, unshare: Sequence[str], host_ports: Sequence[int]) -> None:
        self._lock = threading.Lock()
        self.host_listeners: list[socket.socket] = []
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_TIMEOUT)
        with theirs:
            self._holder = subprocess.Popen(
                [*unshare, os.path.realpath(sys.executable), "-I", "-S", "-c", _HOLDER],
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        if not (pid := self._channel.recv(20)):
            raise ChildProcessError(self.close())
        self.pid = int(pid)
        for port in dict.fromkeys(host_ports):
            self.host_listeners.append(self.listen("127.0.0.1", port))
            with suppress(OSError):  # IPv6 may be turned off.
                self.host_listeners.append(self.listen("::1", port))

    @property
    def is_alive(self) -> bool:
        """Whether new commands can still join it."""
        return self._holder.poll() is None

    def listen(self, address: str, port: int) -> socket.socket:
        """Listen on an address inside."""
        listener = self._socket(address)
        try:
            listener.bind((address, port))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        return listener

    async def connect(self, address: str, port: int) -> Stream:
        """Connect to an address inside."""
        client = self._socket(address)
        try:
            client.setblocking(False)
            await asyncio.get_running_loop().sock_connect(client, (address, port))
        except BaseException:
            client.close()
            raise
        return Stream(*await asyncio.open_connection(sock=client))

    def listeners(self) -> dict[int, tuple[str, int]]:
        """The address and port of each TCP socket that listens inside, by its inode."""
        found = {}
        for name, family, loopback in (("tcp", socket.AF_INET, "127.0.0.1"), ("tcp6", socket.AF_INET6, "::1")):
            with suppress(OSError), Path(f"/proc/{self.pid}/net/{name}").open() as table:
                for row in map(str.split, table if self.is_alive else ()):
                    if row[3] == _LISTENING:
                        words, port = row[1].split(":")
                        packed = b"".join(struct.pack("I", int(words[n : n + 8], 16)) for n in range(0, len(words), 8))
                        address = socket.inet_ntop(family, packed) if any(packed) else loopback
                        found[int(row[9])] = (address, int(port, 16))
        return found

    def close(self) -> str:
        """End the process that holds it, and return what it printed."""
        for each in (self._channel, *self.host_listeners):
            each.close()
        return self._holder.communicate()[1].decode(errors="replace").strip()

    def _socket(self, address: str) -> socket.socket:
        with self._lock:
            self._channel.send(bytes([socket.AF_INET6 if ":" in address else socket.AF_INET]))
            descriptors = socket.recv_fds(self._channel, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("the sandbox's network is closed")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])
