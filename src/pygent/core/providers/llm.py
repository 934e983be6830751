"""The provider for any model that litellm names."""

import os
from collections.abc import AsyncIterator
from typing import Any

from pygent.config.settings import LLMSettings
from pygent.core.providers.assembler import Assembler
from pygent.core.providers.base import Provider, Request
from pygent.core.providers.direct import DirectTransport
from pygent.core.providers.litellm_transport import LiteLLMTransport
from pygent.core.providers.wire import to_openai
from pygent.errors import UsageError
from pygent.events import Event
from pygent.messages import AssistantMessage, Json


class LLMProvider(Provider):
    """A model by its litellm name, such as `anthropic/claude-sonnet-5-5`. Options are the keys of `[llm]`."""

    def __init__(self, model: str, api_key: str | None = None, **options: Any) -> None:
        self._settings = settings = LLMSettings.model_validate({"model": model, "api_key": api_key, **options})
        self.model = settings.name or model
        self.context_window = settings.context_window
        base_url = settings.base_url
        if self.model.startswith("openai/"):
            base_url = base_url or os.environ.get("OPENAI_BASE_URL")
            api_key = api_key or os.environ.get("OPENAI_API_KEY") or ("none" if base_url else None)

        self._transport: DirectTransport | LiteLLMTransport
        if settings.transport != "litellm" and self.model.startswith("openai/") and base_url:
            self._transport = DirectTransport(self.model, base_url, api_key)
        elif settings.transport == "direct":
            raise UsageError('The direct transport needs an openai/ model and a base_url. Set llm.transport = "auto".')
        else:
            self._transport = LiteLLMTransport(self.model, base_url, api_key)

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield events as the reply comes, and the whole reply last."""
        assembler = Assembler(self.model)
        async for chunk in self._transport.chunks(self._body(request)):
            for event in assembler.feed(chunk):
                yield event
        yield assembler.reply()

    def warm(self) -> None:
        """Begin importing litellm, if it will be needed."""
        self._transport.warm()

    async def close(self) -> None:
        """Let go of connections."""
        await self._transport.close()

    def _body(self, request: Request) -> Json:
        body = self._settings.model_dump(include={"max_tokens", "temperature", "reasoning_effort"}, exclude_none=True)
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        body["messages"] = [to_openai(message) for message in request.messages]
        return body | ({"tools": list(request.tools)} if request.tools else {})
