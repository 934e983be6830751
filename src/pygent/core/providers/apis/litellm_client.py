"""Gives litellm pygent's HTTP client, and notes what litellm hides about a stream. Import litellm before this."""

import re
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
from openai import AsyncOpenAI

from pygent.config.http import http_client
from pygent.messages import Json

_FINISH_REASON = re.compile(rb'"(?:stop_?[rR]eason|finish_?[rR]eason)": ?"(\w+)"')
_TOKEN_COUNT = re.compile(rb'(?i)(tokens|_count|tokencount)": ?\d|"bytes":')  # Bedrock may wrap its events in base64.
_TAKES_HANDLER = re.compile(
    r"(anthropic|bedrock|gemini|ollama_chat|openai/responses|openrouter|deepseek|mistral|groq|xai|together_ai"
    r"|fireworks_ai|hosted_vllm|huggingface|databricks)/|vertex_ai/(claude|gemini)"
)
_OVERLAP = 100  # Bytes to search again, in case a match is split between two reads.


@dataclass
class Seen:
    """What the raw bytes of one response held."""

    on_bytes: Callable[[], None]
    any_bytes: bool = False
    finish_reason: str = ""
    usage: bool = False
    done_marker: bool = False


_seen: ContextVar[Seen] = ContextVar("seen")


def watched_http_client() -> Any:
    """An HTTP client whose responses `watch` can see."""
    return http_client(event_hooks={"request": [_ask_for_plain_bytes], "response": [_watch_response]})


def watch(on_bytes: Callable[[], None]) -> Seen:
    """Watch the responses to the requests that the current task makes."""
    seen = Seen(on_bytes)
    _seen.set(seen)
    return seen


def wrap_client(client: Any, arguments: Json) -> object:
    """The `client` argument for a call with these other arguments, or None to let litellm choose.

    Each of litellm's providers wants its own type. The rest use `litellm.aclient_session`, which `cli.py` sets.
    """
    model = arguments["model"]
    if _TAKES_HANDLER.match(model):
        return AsyncHTTPHandler(client=client)
    if model.startswith("openai/") and arguments.get("api_key"):
        base_url = arguments.get("api_base")
        return AsyncOpenAI(api_key=arguments["api_key"], base_url=base_url, http_client=client, max_retries=0)
    return None


async def _ask_for_plain_bytes(request: httpx.Request) -> None:
    request.headers["Accept-Encoding"] = "identity"


async def _watch_response(response: httpx.Response) -> None:
    if isinstance(response.stream, httpx.AsyncByteStream) and (seen := _seen.get(None)):
        response.stream = _WatchedStream(response.stream, seen)


class _WatchedStream(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, seen: Seen) -> None:
        self._stream = stream
        self._seen = seen

    async def __aiter__(self) -> AsyncIterator[bytes]:
        seen = self._seen
        recent = b""
        async for data in self._stream:
            recent = recent[-_OVERLAP:] + data
            seen.any_bytes = True
            seen.usage = seen.usage or bool(_TOKEN_COUNT.search(recent))
            seen.done_marker = seen.done_marker or b"\ndata: [DONE]" in recent
            for reason in _FINISH_REASON.findall(recent):
                seen.finish_reason = reason.decode()
            seen.on_bytes()
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()
