"""Streams from an OpenAI-compatible server with httpx, which spares litellm's 5 s and 300 MB."""

import json
from collections.abc import AsyncIterator

import httpx

from pygent.core.providers import failures
from pygent.messages import Json


class DirectTransport:
    """Chat completions over one kept connection."""

    def __init__(self, model: str, base_url: str, api_key: str | None) -> None:
        self._model, self._base_url = model, base_url
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {api_key}"} if api_key else {}
        )
        self._client: httpx.AsyncClient | None = None

    def warm(self) -> None:
        """There is nothing slow to set up."""

    async def chunks(self, body: Json) -> AsyncIterator[Json]:
        """Send a request and yield the chunks of its reply."""
        self._client = self._client or httpx.AsyncClient(timeout=httpx.Timeout(600, connect=10))
        content = json.dumps({**body, "model": self._model.removeprefix("openai/")})
        url = f"{self._base_url.rstrip('/')}/chat/completions"
        try:
            async with self._client.stream("POST", url, content=content, headers=self._headers) as response:
                if response.status_code != 200:
                    raise failures.rejected(self._model, response.status_code, _detail(await response.aread()))
                async for line in response.aiter_lines():
                    if line.startswith("data:") and (data := line[5:].strip()) != "[DONE]":
                        yield json.loads(data)
        except (httpx.HTTPError, httpx.InvalidURL):
            raise failures.unreachable(self._model, self._base_url) from None

    async def close(self) -> None:
        """Close the connection."""
        if self._client:
            await self._client.aclose()
            self._client = None


def _detail(body: bytes) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")
