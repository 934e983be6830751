"""Connects to a host from outside the sandbox, directly or through the user's own proxy."""

import asyncio
import base64
import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

from pygent.config.http import system_certificates
from pygent.workspace.sandbox.network.addresses import authority
from pygent.workspace.sandbox.network.streams import Stream

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_ADDRESS_SECONDS = 5  # For one address, before the next is tried.


async def resolve(host: str) -> list[str]:
    """A host's addresses."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def connect(addresses: Sequence[str], port: int) -> Stream:
    """Connect to the first of some addresses that answers."""
    for address in addresses[:-1]:
        with suppress(OSError):
            return Stream(*await asyncio.wait_for(asyncio.open_connection(address, port), _ADDRESS_SECONDS))
    return Stream(*await asyncio.open_connection(addresses[-1], port))


class UserProxy:
    """The proxy that the user's environment names. Commands never see its password.

    Attributes:
        speaks_http: Whether it takes plain HTTP requests. A SOCKS proxy only makes tunnels.
        headers: What an HTTP request to it must have.
    """

    def __init__(self, url: str) -> None:
        self._url: SplitResult = urlsplit(url)
        if self._url.scheme not in _DEFAULT_PORTS or not self._url.hostname:
            raise ConnectionError("the user's proxy setting is not an http, https or socks5 URL")
        self._login = [unquote(part or "").encode() for part in (self._url.username, self._url.password)]
        self.speaks_http = self._url.scheme.startswith("http")
        self.headers = []
        if self._url.username and self.speaks_http:
            self.headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(self._login))))

    async def open(self) -> Stream:
        """Connect to the proxy itself."""
        url = self._url
        tls = system_certificates() if url.scheme == "https" else None
        try:
            return Stream(*await asyncio.open_connection(url.hostname, url.port or _DEFAULT_PORTS[url.scheme], ssl=tls))
        except OSError as error:
            raise ConnectionError(f"the user's proxy at {url.hostname} does not answer") from error

    async def tunnel(self, host: str, port: int) -> Stream:
        """Connect to a host through the proxy."""
        stream = await self.open()
        try:
            await (self._http_tunnel if self.speaks_http else self._socks_tunnel)(stream, host, port)
        except BaseException as error:
            stream.close()
            if isinstance(error, EOFError | asyncio.LimitOverrunError):
                raise ConnectionError("the user's proxy gave no valid answer") from None
            raise
        return stream

    async def _http_tunnel(self, stream: Stream, host: str, port: int) -> None:
        target = authority(host, port).encode()
        lines = [b"CONNECT %s HTTP/1.1" % target, b"Host: " + target, *map(b": ".join, self.headers)]
        await stream.send(b"\r\n".join(lines) + b"\r\n\r\n")
        status = (await stream.reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3]
        if not status.startswith(b"2"):
            raise ConnectionError(f"the user's proxy answered with status {status.decode(errors='replace')}")

    async def _socks_tunnel(self, stream: Stream, host: str, port: int) -> None:
        """Open a tunnel as RFC 1928 and RFC 1929 say."""

        async def exchange(request: bytes, length: int, expected: int = 0) -> bytes:
            await stream.send(request)
            if (reply := await stream.reader.readexactly(length))[1] != expected:
                raise ConnectionError("the user's SOCKS proxy refused the login or the connection")
            return reply

        def sized(text: bytes) -> bytes:
            return bytes([len(text)]) + text

        method = 2 if self._url.username else 0
        await exchange(bytes([5, 1, method]), 2, method)
        if method:
            await exchange(b"\x01" + b"".join(map(sized, self._login)), 2)
        reply = await exchange(b"\x05\x01\x00\x03" + sized(host.encode()) + port.to_bytes(2), 5)
        await stream.reader.readexactly({1: 3, 4: 15}.get(reply[3], reply[4]) + 2)  # The rest of its own address.
