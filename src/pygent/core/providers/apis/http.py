"""What the direct APIs share: one HTTP connection, and reading a stream of JSON events from it."""

import asyncio
import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING, Any

from pygent import __version__
from pygent.config.http import http_client, proxy_for, redact_url
from pygent.core.providers import failures
from pygent.core.providers.apis.base import ModelAPI
from pygent.core.providers.apis.history import dump
from pygent.core.providers.endpoints import Endpoint
from pygent.errors import ProviderError
from pygent.events import Event
from pygent.messages import Json

if TYPE_CHECKING:
    import httpx

EventReader = Callable[[Json], Iterable[Event]]

METADATA_TIMEOUT = 5
DONE: Json = {"done_marker": True}  # Stands for the `[DONE]` line that ends a stream of chat completions.


class HttpAPI(ModelAPI):
    """An API that pygent calls itself, which spares litellm's 4 s and 250 MB."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._client: httpx.AsyncClient | None = None

    @abstractmethod
    def url(self, path: str) -> str:
        """The URL of one of the API's paths."""

    async def auth_headers(self) -> dict[str, str]:
        """The headers that carry the API key."""
        return {"Authorization": f"Bearer {self.endpoint.api_key}"} if self.endpoint.api_key else {}

    async def close(self) -> None:
        """Close the connection."""
        if self._client:
            await self._client.aclose()
            self._client = None

    def join_url(self, path: str, *strip: str) -> str:
        """Add a path to the base URL, which may have a query, and may already end in one of the `strip` suffixes."""
        base, _, query = (self.endpoint.base_url or "").partition("?")
        base = base.rstrip("/")
        for suffix in strip:
            base = base.removesuffix(suffix)
        if not query:
            return base + path
        return f"{base}{path}{'&' if '?' in path else '?'}{query}"

    async def fetch_json(self, path: str, body: Json | None = None) -> Any:
        """Make a small request: a GET, or with a body a POST. Raises a `ProviderError` if it fails."""
        client = await self._connect()
        url = self.url(path)
        headers = await self.auth_headers() | dict(self.endpoint.headers)
        with self._translate_errors(url):
            method = "GET" if body is None else "POST"
            response = await client.request(method, url, json=body, headers=headers, timeout=METADATA_TIMEOUT)
        self._check_response(response)
        return self._parse(response.content)

    async def stream_events(
        self, path: str, body: bytes, read: EventReader, headers: dict[str, str] | None = None
    ) -> AsyncGenerator[Event | None]:
        """POST a request, and pass each JSON event of its answer to `read`. Yields as `ModelAPI.stream` does."""
        client = await self._connect()
        url = self.url(path)
        all_headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), **(headers or {})}
        all_headers |= await self.auth_headers() | dict(self.endpoint.headers)
        with self._translate_errors(url):
            async with client.stream("POST", url, content=_send_once(body), headers=all_headers) as response:
                if response.status_code != 200:
                    await response.aread()
                self._check_response(response)
                async with aclosing(_payloads(response)) as payloads:
                    async for payload in payloads:
                        for event in self._read_payload(payload, read) if payload else ():
                            yield event
                        yield None

    async def _connect(self) -> "httpx.AsyncClient":
        if not self._client:  # In a thread, because importing httpx would hold up the app.
            client = await asyncio.to_thread(http_client, headers={"User-Agent": f"pygent/{__version__}"})
            self._client = self._client or client
        return self._client

    def _read_payload(self, payload: bytes, read: EventReader) -> list[Event]:
        event = DONE if payload == b"[DONE]" else self._parse(payload)
        try:
            if event.get("error"):
                raise failures.error_in_stream(self.endpoint, event["error"])
            return list(read(event))
        except (AttributeError, TypeError, LookupError):  # The event is not in the API's format.
            raise failures.stream_interrupted(self.endpoint.model) from None

    def _parse(self, data: bytes) -> Any:
        try:
            return json.loads(data.decode(errors="replace"))
        except (ValueError, RecursionError):
            raise failures.stream_interrupted(self.endpoint.model) from None

    def _check_response(self, response: "httpx.Response") -> None:
        if response.status_code != 200:
            raise failures.error_from_response(self.endpoint, response.status_code, response.text, response.headers)
        if "text/html" in response.headers.get("Content-Type", ""):
            page = redact_url(str(response.url))
            raise ProviderError(f"{page} is a web page, not a model. A base URL usually ends in /v1.")

    @contextmanager
    def _translate_errors(self, url: str) -> Iterator[None]:
        import httpx

        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.InvalidURL) as error:
            raise connection_error(self.endpoint.base_url or url, error) from None
        except httpx.HTTPError:
            raise failures.stream_interrupted(self.endpoint.model) from None


def connection_error(url: str, error: BaseException) -> ProviderError:
    """The error for a server to which no connection could be made."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return ProviderError(
            f"The certificate of {redact_url(url)} is not trusted. Add it to the system's store, or set SSL_CERT_FILE."
        )
    proxy = proxy_for(url)
    return failures.UnreachableError(redact_url(url), proxy and redact_url(proxy))


def json_body(parameters: Json, key: str, items: Iterable[bytes]) -> bytes:
    """A request's body: some parameters, and under `key` a list whose items are already encoded."""
    return b'%b, "%b": [%b]}' % (dump(parameters)[:-1], key.encode(), b", ".join(filter(None, items)))


async def _send_once(body: bytes) -> AsyncGenerator[bytes]:
    """A body that is freed once sent. httpx keeps plain bytes in a reference cycle, where long histories pile up."""
    yield body


async def _payloads(response: "httpx.Response") -> AsyncGenerator[bytes]:
    """Each event's data, from server-sent events, JSON lines or one JSON document. Any other bytes yield b""."""
    is_one_document = "application/json" in response.headers.get("Content-Type", "")
    rest = b""
    async for received in response.aiter_bytes():
        rest += received
        yield b""
        if is_one_document and rest.lstrip().startswith(b"{") and not rest.partition(b"\n")[0].rstrip().endswith(b"}"):
            continue
        *lines, rest = rest.split(b"\n")  # As bytes, because httpx's own lines also end at U+2028 inside a string.
        for line in lines:
            if line.startswith((b"data:", b"{")):
                yield line.removeprefix(b"data:").strip()
    if rest.lstrip().startswith((b"data:", b"{")):
        yield rest.strip().removeprefix(b"data:").strip()
