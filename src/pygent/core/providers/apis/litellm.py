"""Any provider that litellm knows. It runs on a thread of its own, because its import would freeze the app."""

import asyncio
import base64
import json
import re
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

from pygent.config.http import CONNECT_TIMEOUT, NetworkSettingError
from pygent.core.providers import failures
from pygent.core.providers.apis.anthropic_messages import DEFAULT_MAX_TOKENS, thinking_parameters
from pygent.core.providers.apis.base import ModelAPI, ModelProfile
from pygent.core.providers.apis.chat_stream import StreamAccumulator
from pygent.core.providers.apis.http import DONE, connection_error
from pygent.core.providers.apis.openai_chat import ChatEncoder, chat_messages, chat_parameters
from pygent.core.providers.base import Request
from pygent.core.providers.catalog import ModelInfo
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.replies import COMPLETE, PartialReply
from pygent.errors import ProviderError
from pygent.events import Event
from pygent.litellm_import import import_litellm
from pygent.messages import Json

_NO_TIMEOUT = 86_400  # `LLMProvider` has the timeouts, and litellm reads None as its own ten minutes.
# Ollama reports a failure in mid-stream with a line that litellm cannot read, and blames on the request.
_OLLAMA_FAILED = re.compile(r"""response from Ollama: {'error': (['"])(.*?)\1}""")


class LiteLLM(ModelAPI):
    """Chat completions through litellm.

    Args:
        endpoint: The model and its server.
        direct: Pygent's own API for the same server, if it has one. It is asked about the server's models.
    """

    def __init__(self, endpoint: Endpoint, direct: ModelAPI | None) -> None:
        super().__init__(endpoint)
        self.pauses_mid_reply = bool(direct and direct.pauses_mid_reply)
        self._direct = direct
        self._encoder = ChatEncoder(endpoint.model)
        self._client: Any = None

    def warm(self) -> None:
        """Begin importing litellm."""
        _start_import()

    async def wait_until_ready(self, timeout: float) -> bool:
        """Wait for the import."""
        return _start_import().done() or bool((await asyncio.to_thread(wait, [_start_import()], timeout)).done)

    async def describe(self, info: ModelInfo) -> ModelInfo | None:
        """Ask the server directly."""
        return await self._direct.describe(info) if self._direct else info

    async def list_models(self) -> list[str]:
        """Ask the server directly."""
        return await self._direct.list_models() if self._direct else []

    async def close(self) -> None:
        """Close the connections."""
        if self._direct:
            await self._direct.close()
        if self._client:
            client = self._client
            self._client = None
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(client.aclose(), _background_loop()))

    async def stream(
        self, request: Request, profile: ModelProfile, reply: PartialReply
    ) -> AsyncGenerator[Event | None]:
        """Send the request once."""
        history = self._encoder.encode(request, profile)
        reply.provider_data = dict(history.provider_data)
        messages = b"[%b]" % b",".join(chat_messages(history))
        loop = asyncio.get_running_loop()
        accumulate = StreamAccumulator(reply)
        chunks: asyncio.Queue[Json | None] = asyncio.Queue()

        def deliver(chunk: Json) -> None:
            loop.call_soon_threadsafe(chunks.put_nowait, chunk)

        call = self._call(self._arguments(request, profile), messages, deliver)
        work = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, _background_loop()))
        work.add_done_callback(lambda _: chunks.put_nowait(None))
        try:
            while (chunk := await chunks.get()) is not None:
                for event in accumulate(chunk):
                    yield event
                yield None
            await work
        finally:
            work.cancel()

    def _arguments(self, request: Request, profile: ModelProfile) -> Json:
        endpoint = self.endpoint
        arguments = chat_parameters(request, profile) | dict(endpoint.credentials) | _connection_arguments(endpoint)
        if endpoint.api == "ollama":  # By default, Ollama silently drops old messages from a small context window.
            arguments |= {"num_ctx": profile.info.context_window, "extra_body": {"truncate": False, "shift": False}}
            if effort := profile.effort(request, ("none", "low", "medium", "high")):
                arguments["reasoning_effort"] = effort
        elif endpoint.api == "openai-responses":
            arguments["extra_body"] = {
                "store": False,
                **profile.parameters(prompt_cache_key=request.session_id or None),
            }
            for tool in (tools := json.loads(json.dumps(request.tools))):
                tool["function"]["strict"] = False
            arguments["tools"] = tools or None
            if profile.info.supports_reasoning:
                arguments["reasoning_effort"] = profile.parameters(summary="auto", effort=profile.effort(request))
        elif "claude" in endpoint.model and endpoint.vendor != "openai":
            arguments |= _claude_arguments(request, profile)
        elif "gemini" in endpoint.model and profile.info.supports_reasoning and endpoint.vendor != "openai":
            # litellm shows Gemini's thinking only with an effort. High is the default of the current models.
            request = replace(request, effort=request.effort or "high")
            arguments["reasoning_effort"] = profile.effort(request, ("low", "medium", "high"))
        return {name: value for name, value in arguments.items() if value is not None}

    async def _call(self, arguments: Json, messages: bytes, deliver: Callable[[Json], None]) -> None:
        """Run on litellm's thread, and deliver each chunk. An empty chunk says that bytes arrived."""
        litellm = import_litellm()
        stream = None
        import httpx

        from pygent.core.providers.apis.litellm_client import watch, watched_http_client, wrap_client

        self._client = self._client or watched_http_client()
        seen = watch(lambda: deliver({}))
        try:
            stream = await litellm.acompletion(
                **json.loads(json.dumps(arguments)),  # A copy, because litellm rewrites tool schemas in place.
                messages=json.loads(messages),
                client=wrap_client(self._client, arguments),
                timeout=httpx.Timeout(_NO_TIMEOUT, connect=CONNECT_TIMEOUT),
                max_retries=0,
                drop_params=True,
            )
            async for chunk in stream:
                # litellm makes up a finish reason for a stream that just stops, and counts that the server left out.
                finished = stream.received_finish_reason or stream.intermittent_finish_reason
                if not finished and any(choice.finish_reason for choice in chunk.choices):
                    break
                fields = chunk.model_dump(exclude_none=True, warnings=False)
                if seen.any_bytes and not seen.usage:
                    fields.pop("usage", None)
                if self.endpoint.vendor != "openrouter":  # Any other cost is litellm's own, which ignores `[models]`.
                    fields.get("usage", {}).pop("cost", None)
                deliver(fields)
            # It also reports most kinds of incomplete reply as a normal stop.
            if seen.finish_reason and seen.finish_reason.lower() not in COMPLETE:
                deliver({"choices": [{"finish_reason": seen.finish_reason}]})
        except Exception as error:
            if not (seen.done_marker and "before a finish_reason" in str(error)):
                raise self._translate(error) from None
        finally:
            if stream is not None:
                await stream.aclose()  # Otherwise a local server would keep generating after an interrupt.
        if seen.done_marker:
            deliver(DONE)

    def _translate(self, error: Exception) -> ProviderError:
        import httpx

        endpoint = self.endpoint
        causes = list(_causes(error))
        if "LLM Provider NOT provided" in str(error):
            return ProviderError(failures.unknown_model(endpoint.model))
        for cause in causes:
            if isinstance(cause, NetworkSettingError):
                return cause
            if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError | ConnectionRefusedError):
                if not endpoint.base_url:
                    return failures.UnreachableError(f"the server of {endpoint.model}")
                return connection_error(endpoint.base_url, cause)
        if any(isinstance(cause, httpx.TransportError) for cause in causes):
            return failures.stream_interrupted(endpoint.model)
        for cause in reversed(causes):  # The server's own answer says more than litellm's reading of it.
            if isinstance(cause, httpx.HTTPStatusError) and cause.response.is_stream_consumed:
                response = cause.response
                return failures.error_from_response(endpoint, response.status_code, response.text, response.headers)
        status = getattr(error, "status_code", 400)
        message = str(error).partition(" Original exception:")[0]
        if ollama_error := _OLLAMA_FAILED.search(message):
            status = 500
            message = ollama_error[2]
        return failures.error_from_response(endpoint, status, message, getattr(error, "litellm_response_headers", None))


def _connection_arguments(endpoint: Endpoint) -> Json:
    """The model, server and key. litellm cannot use a URL with a password, so that becomes a header."""
    base_url = endpoint.base_url
    headers = dict(endpoint.headers)
    address = urlsplit(base_url or "")
    if base_url and address.username:
        base_url = base_url.replace(f"{address.netloc.rpartition('@')[0]}@", "", 1)
        user_and_password = unquote(f"{address.username}:{address.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(user_and_password.encode()).decode()}"
    needs_no_key = endpoint.api not in (None, "ollama") and not endpoint.is_hosted  # litellm insists on one.
    return {
        "model": endpoint.litellm_name,
        "api_base": None if endpoint.is_hosted else base_url,
        "api_key": endpoint.api_key or ("none" if needs_no_key else None),
        "extra_headers": headers or None,
    }


def _claude_arguments(request: Request, profile: ModelProfile) -> Json:
    """Thinking, and cache marks after the system prompt, at the end, and where the previous request ended."""
    arguments: Json = {}
    if profile.info.adaptive_thinking and profile.info.effort_levels:
        arguments = {"reasoning_effort": None, "temperature": None}
        arguments |= thinking_parameters(request, profile, profile.max_tokens or DEFAULT_MAX_TOKENS)
    if request.tools:
        replies = (age for age, message in enumerate(reversed(request.messages), 1) if message.role == "assistant")
        ends = {-1, -next(replies, 0) - 1}
        points: list[Json] = [{"role": "system"}, *({"index": end} for end in ends)]
        arguments["cache_control_injection_points"] = [{"location": "message", **point} for point in points]
    return arguments


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):  # litellm raises some errors from themselves.
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="litellm", daemon=True).start()
    return loop


@cache
def _start_import() -> Future[None]:
    async def load() -> None:
        import_litellm()

    return asyncio.run_coroutine_threadsafe(load(), _background_loop())
