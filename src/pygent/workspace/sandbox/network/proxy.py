"""The HTTP proxy that is a sandboxed command's only way to other hosts."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from pygent.config.http import proxy_for
from pygent.errors import PygentError, RefusedError, explain
from pygent.workspace.sandbox.call import Destination, Permit
from pygent.workspace.sandbox.network import upstream
from pygent.workspace.sandbox.network.addresses import authority, canonical_host, is_own, is_public
from pygent.workspace.sandbox.network.streams import CHUNK_BYTES, Stream, relay

CONNECT_SECONDS = 30

Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade", b"host")


class Proxy:
    """Serves one command's connections.

    Args:
        permit: Decides whether a host may be reached.
        connect_inside: Connects to an address of the sandbox's own loopback.
        report: Receives what the model should know about a connection that failed.
    """

    def __init__(
        self, permit: Permit, connect_inside: Callable[[str, int], Awaitable[Stream]], report: Callable[[str], object]
    ) -> None:
        self._permit = permit
        self._connect_inside = connect_inside
        self._report = report

    async def handle(self, client: Stream) -> None:
        """Serve one request. The connection then closes, so that a second request cannot skip the decision."""
        incoming = h11.Connection(h11.SERVER)
        try:
            if not isinstance(request := await _receive(incoming, client), h11.Request):
                return
            is_tunnel = request.method == b"CONNECT"
            url = urlsplit(("https://" if is_tunnel else "") + request.target.decode())
            if url.scheme != "http" and not is_tunnel:
                raise ValueError("send CONNECT, or a whole http:// URL")
            host = canonical_host(url.hostname or "")
            port = url.port or (443 if is_tunnel else 80)
        except (h11.ProtocolError, ValueError) as error:
            await _refuse(client, HTTPStatus.BAD_REQUEST, f"This is the sandbox's proxy: {error}.")
            return
        try:
            server, user_proxy = await self._open(host, port, is_tunnel=is_tunnel)
        except RefusedError as error:
            await _refuse(client, HTTPStatus.FORBIDDEN, str(error))
            return
        except (OSError, ValueError, PygentError) as error:
            text = f"The sandbox's proxy could not reach {authority(host, port)}: {_cause(error)}"
            self._report(text)
            await _refuse(client, HTTPStatus.BAD_GATEWAY, text)
            return
        with closing(server), suppress(h11.ProtocolError):
            if is_tunnel:
                await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await server.send(incoming.trailing_data[0])
                await relay(client, server)
                return
            origin = authority(host, port).removesuffix(":80")
            target = (url.path or "/") + (f"?{url.query}" if url.query else "")
            headers = [(b"Host", origin.encode()), *_end_to_end(request.headers.raw_items())]
            if user_proxy:
                target = f"http://{origin}{target}"
                headers += user_proxy.headers
            await _exchange(
                incoming, client, h11.Request(method=request.method, target=target, headers=headers), server
            )

    async def _open(self, host: str, port: int, *, is_tunnel: bool) -> tuple[Stream, upstream.UserProxy | None]:
        """Connect, if that is allowed. Also returns the user's proxy, if the request must be addressed to it."""
        if is_own(host):
            with suppress(OSError):
                return await self._connect_inside("127.0.0.1", port), None
            return await self._connect_inside("::1", port), None
        # The name is not looked up before this, since a DNS query could carry data out.
        is_named = await self._permit(Destination(host, port))
        proxy_url = proxy_for(f"{'https' if is_tunnel else 'http'}://{authority(host, port)}")
        addresses = []
        if not proxy_url:
            addresses = await upstream.resolve(host)
        elif not is_named:
            with suppress(OSError):  # Behind a proxy, public names often cannot be looked up.
                addresses = await upstream.resolve(host)
        if not is_named and not all(map(is_public, addresses)):
            await self._permit(Destination(host, port, "private"))
        async with asyncio.timeout(CONNECT_SECONDS):
            if not proxy_url:
                return await upstream.connect(addresses, port), None  # The addresses that were checked.
            user_proxy = upstream.UserProxy(proxy_url)
            if user_proxy.speaks_http and not is_tunnel:
                return await user_proxy.open(), user_proxy
            return await user_proxy.tunnel(host, port), None


async def _exchange(incoming: h11.Connection, client: Stream, request: h11.Request, server: Stream) -> None:
    """Pass on one request and its response. They overlap, since a server may answer before it has read the body."""
    outgoing = h11.Connection(h11.CLIENT)

    async def upload() -> None:
        with suppress(OSError, h11.ProtocolError):
            while isinstance(event := await _receive(incoming, client), h11.Data | h11.EndOfMessage):
                await server.send(outgoing.send(event) or b"")
                if isinstance(event, h11.EndOfMessage):
                    return
        server.close()

    await server.send(outgoing.send(request) or b"")
    uploading = asyncio.create_task(upload())
    try:
        while incoming.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            event = await _receive(outgoing, server)
            if isinstance(event, h11.Response | h11.InformationalResponse):
                headers = _end_to_end(event.headers.raw_items()) if event.status_code >= 200 else []
                event = type(event)(status_code=event.status_code, reason=event.reason, headers=headers)
            await client.send(incoming.send(event) or b"")
    finally:
        uploading.cancel()


async def _receive(connection: h11.Connection, stream: Stream) -> h11.Event:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await stream.reader.read(CHUNK_BYTES))
    return event if isinstance(event, h11.Event) else h11.ConnectionClosed()


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """The headers to pass on. With two ways to find the body's end, the next server could see a second request."""
    kept = [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]
    if any(name.lower() == b"transfer-encoding" for name, _ in kept):
        kept = [(name, value) for name, value in kept if name.lower() != b"content-length"]
    return [*kept, (b"Connection", b"close")]


async def _refuse(client: Stream, status: HTTPStatus, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    await client.send(f"{head}Connection: close\r\n\r\n".encode() + body)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"it did not answer in {CONNECT_SECONDS} s."
    return explain(error) if getattr(error, "strerror", None) else f"{str(error).rstrip('.')}."
