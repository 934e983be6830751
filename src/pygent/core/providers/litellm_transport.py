"""Streams through litellm, on a thread of its own: its import and first call would stall the app's loop."""

import asyncio
import gc
import json
import logging
import os
import re
import threading
import time
import warnings
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

from pygent.core.providers import failures
from pygent.core.providers.connection import CONNECT_SECONDS, shown
from pygent.errors import ProviderError
from pygent.messages import Json

_NO_TIMEOUT = 86_400  # Stalls are timed above the transports, and litellm reads None as its own ten minutes.
_PAUSE = 0.02
# Ollama tells of a failure in mid-stream with a line that litellm cannot read, and blames on the request.
_OLLAMA_FAILED = re.compile(r"""response from Ollama: {'error': (['"])(.*?)\1}""")


class LiteLLMTransport:
    """Chat completions from any provider that litellm knows."""

    def __init__(self, model: str, base_url: str | None, api_key: str | None) -> None:
        self._model, self._base_url, self._api_key = model, base_url, api_key

    def warm(self) -> None:
        """Begin importing litellm."""
        _importing()

    async def ready(self, seconds: float) -> bool:
        """Wait up to so long for the import, and say whether it is over."""
        return _importing().done() or bool((await asyncio.to_thread(wait, [_importing()], seconds)).done)

    async def chunks(self, options: Json, messages: bytes) -> AsyncGenerator[Json]:
        """Send a request, whose messages are a JSON array already, and yield the chunks of its reply."""
        here = asyncio.get_running_loop()
        queue: asyncio.Queue[Json | None] = asyncio.Queue()

        def deliver(chunk: Json | None) -> None:
            here.call_soon_threadsafe(queue.put_nowait, chunk)

        pump = self._pump(options, messages, deliver)
        work = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(pump, _background_loop()))
        work.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (chunk := await queue.get()) is not None:
                yield chunk
            await work
        finally:
            work.cancel()

    async def close(self) -> None:
        """Connections belong to litellm, which shares them across the process."""

    async def _pump(self, options: Json, messages: bytes, deliver: Callable[[Json], None]) -> None:
        litellm, stream = _litellm(), None
        import httpx

        try:
            stream = await litellm.acompletion(
                **json.loads(json.dumps(options)),  # A copy, since litellm rewrites tool schemas in place.
                messages=json.loads(messages),
                model=self._model,
                api_base=self._base_url,
                api_key=self._api_key,
                timeout=httpx.Timeout(_NO_TIMEOUT, connect=CONNECT_SECONDS),
                max_retries=0,
                drop_params=True,
            )
            async for chunk in stream:
                # When a stream just stops, litellm makes up a finish. Half a reply must not pass for a whole one.
                finished = stream.received_finish_reason or stream.intermittent_finish_reason
                if not finished and any(choice.finish_reason for choice in chunk.choices):
                    break
                deliver(chunk.model_dump(exclude_none=True, warnings=False))
        except Exception as error:
            raise self._translate(error) from None
        finally:
            if stream is not None:
                await stream.aclose()  # Or a local server would go on writing after an interrupt.

    def _translate(self, error: Exception) -> ProviderError:
        import httpx

        causes, unreachable = list(_causes(error)), (httpx.ConnectError, httpx.ConnectTimeout, ConnectionRefusedError)
        if "LLM Provider NOT provided" in str(error):
            return ProviderError(
                f'Unknown model "{self._model}". Write it as PROVIDER/NAME, such as ollama/NAME, '
                "or openai/NAME with --base-url."
            )
        if any(isinstance(cause, unreachable) for cause in causes):
            place = shown(self._base_url) if self._base_url else f"the server of {self._model}"
            return failures.UnreachableError(place)
        if any(isinstance(cause, httpx.TransportError) for cause in causes):
            return failures.broke_off(self._model)
        for cause in reversed(causes):  # The server's own answer says more than litellm's reading of it.
            if isinstance(cause, httpx.HTTPStatusError) and cause.response.is_stream_consumed:
                return failures.rejected(
                    self._model, cause.response.status_code, cause.response.text, cause.response.headers, self._api_key
                )
        status, said = getattr(error, "status_code", 400), str(error).partition(" Original exception:")[0]
        if found := _OLLAMA_FAILED.search(said):
            status, said = 500, found[2]
        headers = getattr(error, "litellm_response_headers", None)
        return failures.rejected(self._model, status, said, headers, self._api_key)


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
def _importing() -> Future[None]:
    async def load() -> None:
        _litellm()

    return asyncio.run_coroutine_threadsafe(load(), _background_loop())


@contextmanager
def _sparing_other_threads() -> Iterator[None]:
    """Keep the import's stalls short. Collections stall every thread, and so does parsing its 2 MB tokenizer.

    It encodes that again at once, so a pause in between keeps one key press from waiting for both.
    """
    load, importer = json.load, threading.get_ident()

    def load_and_pause(*args: Any, **options: Any) -> Any:
        began, value = time.monotonic(), load(*args, **options)
        if threading.get_ident() == importer and time.monotonic() - began > _PAUSE:
            time.sleep(_PAUSE)
        return value

    gc.disable()
    json.load = load_and_pause
    try:
        yield
    finally:
        json.load = load
        gc.freeze()
        gc.enable()


@cache
def _litellm() -> Any:
    # Without these two, the import calls out to the network and loads stray .env files.
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # Its types make pydantic print dozens of these.
    with _sparing_other_threads():
        import litellm
    litellm.suppress_debug_info = True  # It prints to standard output.
    litellm.disable_token_counter = True  # It loads a tokenizer, and makes up counts that the server did not give.
    litellm.modify_params = True  # Lets it mend a history that another model wrote, or that comes without its tools.
    logging.getLogger("LiteLLM").disabled = True  # It writes tracebacks over the app.
    return litellm
