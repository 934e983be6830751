"""Streams from an OpenAI-compatible server with httpx, which spares litellm's 5 s and 300 MB."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

from pygent.core.providers import failures
from pygent.core.providers.connection import client_for, shown
from pygent.errors import ProviderError
from pygent.messages import Json

if TYPE_CHECKING:
    import httpx


class DirectTransport:
    """Chat completions over one kept connection."""

    def __init__(self, model: str, base_url: str, api_key: str | None) -> None:
        self._model, self._base_url, self._api_key = model, base_url, api_key
        self._client: httpx.AsyncClient | None = None

    def warm(self) -> None:
        """There is nothing slow to set up."""

    async def ready(self, seconds: float) -> bool:
        """It always is."""
        return True

    async def chunks(self, options: Json, messages: bytes) -> AsyncGenerator[Json]:
        """Send a request, whose messages are a JSON array already, and yield the chunks of its reply."""
        self._client = self._client or await asyncio.to_thread(client_for, self._base_url, self._api_key)
        import httpx

        head = json.dumps({"model": self._model.removeprefix("openai/"), **options}).encode()
        body = b'%b, "messages": %b}' % (head[:-1], messages)
        path, mark, query = self._base_url.partition("?")
        url = f"{path.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}"
        try:
            length = {"Content-Length": str(len(body))}
            async with self._client.stream("POST", url, content=_once(body), headers=length) as response:
                if response.status_code != 200:
                    await response.aread()
                    raise failures.rejected(
                        self._model, response.status_code, response.text, response.headers, self._api_key
                    )
                if "text/html" in response.headers.get("Content-Type", ""):
                    raise ProviderError(f"{shown(url)} is a web page, not a model. A base URL usually ends in /v1.")
                async for data in _payloads(response.aiter_bytes()):
                    yield self._chunk(data)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.InvalidURL) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ProviderError(f"The certificate of {shown(url)} is not trusted. Set SSL_CERT_FILE.") from None
            raise failures.UnreachableError(shown(self._base_url)) from None
        except httpx.HTTPError:
            raise failures.broke_off(self._model) from None

    async def close(self) -> None:
        """Close the connection."""
        if self._client:
            await self._client.aclose()
            self._client = None

    def _chunk(self, data: bytes) -> Json:
        try:
            chunk = json.loads(data.decode(errors="replace"))
        except ValueError:
            chunk = None
        if not isinstance(chunk, dict):
            raise failures.broke_off(self._model)
        if error := chunk.get("error"):  # The status went out before the server failed.
            code = str(error.get("code")) if isinstance(error, dict) else ""
            raise failures.rejected(self._model, int(code) if code.isdecimal() else 500, json.dumps(chunk))
        return chunk


async def _once(body: bytes) -> AsyncGenerator[bytes]:
    """A body that is freed once sent. httpx keeps plain bytes in a reference cycle, where long histories pile up."""
    yield body


async def _payloads(stream: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event, or the whole body from a server that does not stream."""
    rest = b""
    async for received in stream:
        rest += received
        if rest.lstrip().startswith(b"{"):
            continue
        *lines, rest = rest.split(b"\n")  # As bytes: httpx's own lines also end at U+2028, inside a string.
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()) not in (b"", b"[DONE]"):
                yield data
    if (data := rest.removeprefix(b"data:").strip()).startswith(b"{"):
        yield data
