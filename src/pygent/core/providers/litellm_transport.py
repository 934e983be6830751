"""Streams through litellm, on a thread of its own: its import and first call would stall the app's loop."""

import asyncio
import gc
import os
import threading
from collections.abc import AsyncIterator, Callable
from functools import cache
from typing import Any

from pygent.core.providers import failures
from pygent.errors import ProviderError
from pygent.messages import Json


class LiteLLMTransport:
    """Chat completions from any provider that litellm knows."""

    def __init__(self, model: str, base_url: str | None, api_key: str | None) -> None:
        self._model, self._base_url, self._api_key = model, base_url, api_key

    def warm(self) -> None:
        """Begin importing litellm."""
        _background_loop().call_soon_threadsafe(_litellm)

    async def chunks(self, body: Json) -> AsyncIterator[Json]:
        """Send a request and yield the chunks of its reply."""
        here = asyncio.get_running_loop()
        queue: asyncio.Queue[Json | None] = asyncio.Queue()

        def deliver(chunk: Json | None) -> None:
            here.call_soon_threadsafe(queue.put_nowait, chunk)

        work = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._pump(body, deliver), _background_loop()))
        work.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (chunk := await queue.get()) is not None:
                yield chunk
            await work
        finally:
            work.cancel()

    async def close(self) -> None:
        """Connections belong to litellm, which shares them across the process."""

    async def _pump(self, body: Json, deliver: Callable[[Json], None]) -> None:
        try:
            stream = await _litellm().acompletion(
                **body,
                model=self._model,
                api_base=self._base_url,
                api_key=self._api_key,
                max_retries=0,
                drop_params=True,
            )
            async for chunk in stream:
                deliver(chunk.model_dump())
        except Exception as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> ProviderError:
        if isinstance(error, _litellm().APIConnectionError) or "Connection error" in str(error):
            return failures.unreachable(self._model, self._base_url)
        return failures.rejected(self._model, getattr(error, "status_code", 500), str(error))


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="litellm", daemon=True).start()
    return loop


@cache
def _litellm() -> Any:
    # Without these two, the import calls out to the network and loads stray .env files.
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    gc.disable()  # Collections during the import stall every thread.
    try:
        import litellm
    finally:
        gc.freeze()
        gc.enable()
    litellm.suppress_debug_info = True  # It prints to standard output.
    return litellm
