"""OpenAI's chat completions, as local servers, gateways, OpenRouter, DeepSeek and Mistral speak it."""

import hashlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.apis.chat_stream import StreamAccumulator
from pygent.core.providers.apis.history import EMPTY, EncodedHistory, HistoryEncoder, Input, chat_fields, dump
from pygent.core.providers.apis.http import HttpAPI, json_body
from pygent.core.providers.base import Request
from pygent.core.providers.catalog import ModelInfo
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.failures import UnreachableError
from pygent.core.providers.replies import PartialReply
from pygent.core.providers.wire import to_openai
from pygent.errors import ProviderError
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, ToolMessage, UserMessage

FILLER_REPLY = "Noted."  # Goes between tool results and a user message, where turns must alternate.
# What llama.cpp, vLLM, LM Studio, OpenRouter, Mistral and Groq call a model's context window.
_CONTEXT_WINDOW_KEYS = (
    *("n_ctx", "max_model_len", "loaded_context_length"),
    *("context_length", "max_context_length", "context_window"),
)


class OpenAIServer(HttpAPI):
    """What OpenAI's two APIs share: the base URL and the list of models."""

    def url(self, path: str) -> str:
        """The base URL may be a whole endpoint's."""
        return self.join_url(path, "/chat/completions", "/responses")

    async def list_models(self) -> list[str]:
        """The models that the server offers."""
        return [model["id"] for model in (await self.fetch_json("/models"))["data"]]

    async def describe(self, info: ModelInfo) -> ModelInfo | None:
        """Ask for the context window and the size of a model that is not a well-known one."""
        if info.context_window and (info.prices or self.endpoint.is_hosted):
            return info
        try:
            listed = (await self.fetch_json("/models"))["data"]
            # llama.cpp serves its one model under any name.
            model = next(model for model in listed if model["id"] == self.endpoint.model_id or len(listed) == 1)
            facts = model | (model.get("meta") or {})
            sizes = (facts.get(key) for key in _CONTEXT_WINDOW_KEYS)
            window = info.context_window or next((size for size in sizes if isinstance(size, int) and size > 0), None)
            return replace(info, context_window=window, parameter_count=facts.get("n_params"))
        except UnreachableError:
            return None
        except (ProviderError, StopIteration, LookupError, TypeError, AttributeError):
            return info


class OpenAIChat(OpenAIServer):
    """`POST /v1/chat/completions`."""

    web_search_vendors = ("openrouter",)

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._encoder = ChatEncoder(endpoint.model)

    def stream(self, request: Request, profile: ModelProfile, reply: PartialReply) -> AsyncGenerator[Event | None]:
        """Send the request once."""
        history = self._encoder.encode(request, profile)
        reply.provider_data = dict(history.provider_data)
        parameters = chat_parameters(request, profile) | {"model": self.endpoint.model_id}
        if self.endpoint.vendor == "openrouter" and "claude" in self.endpoint.model and request.tools:
            parameters |= profile.parameters(cache_control={"type": "ephemeral"})
        if request.web_search and self.has_web_search():
            parameters["plugins"] = [{"id": "web"}]
        body = json_body(parameters, "messages", chat_messages(history))
        return self.stream_events("/chat/completions", body, StreamAccumulator(reply))


def chat_parameters(request: Request, profile: ModelProfile) -> Json:
    """A request's parameters, besides the model and the messages."""
    schema = request.response_schema
    return profile.parameters(
        stream=True,
        stream_options={"include_usage": True},
        tools=list(request.tools) or None,
        response_format=schema and {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}},
        temperature=profile.temperature,
        reasoning_effort=profile.effort(request),
        **{profile.compat.max_tokens_field: profile.max_tokens},
    )


def chat_messages(history: EncodedHistory) -> list[bytes]:
    """The encoded messages, with the system prompt first."""
    system = [dump({"role": "system", "content": history.system})] if history.system else []
    return [*system, *(segment.data for segment in history.segments)]


class ChatEncoder(HistoryEncoder):
    """Encodes messages for chat completions, which is also the format that litellm takes."""

    def encode_inputs(self, messages: Sequence[Input], profile: ModelProfile) -> list[Json]:
        """A tool message cannot hold images, so they follow the last result of the step."""
        results = [message for message in messages if isinstance(message, ToolMessage)]
        said = [UserMessage(f"From the result of {result.name}:", result.images) for result in results if result.images]
        said += [message for message in messages if isinstance(message, UserMessage)]
        items = [
            {"role": "tool", "content": result.text or EMPTY, "tool_call_id": _call_id(result.call_id, profile)}
            for result in results
        ]
        if profile.compat.alternating_turns and said:
            images = tuple(image for message in said for image in message.images)
            said = [UserMessage("\n\n".join(message.text for message in said), images)]
            if results:
                items.append({"role": "assistant", "content": FILLER_REPLY})
        return items + [{"role": "user", "content": to_openai(message)["content"] or EMPTY} for message in said]

    def encode_reply(self, reply: AssistantMessage, profile: ModelProfile, *, with_thinking: bool) -> list[Json]:
        """Thinking goes back with calls, because the model is still working on the same task."""
        item = to_openai(reply if reply.text or reply.tool_calls else replace(reply, text=EMPTY))
        calls = item.get("tool_calls", [])
        if with_thinking:
            item |= chat_fields(reply)
            for call in calls:
                call |= reply.provider_data.get("calls", {}).get(call["id"], {})
            if calls and reply.reasoning and profile.compat.reasoning_content != "none":
                item["reasoning_content"] = reply.reasoning
        if calls and profile.compat.reasoning_content == "all":
            item.setdefault("reasoning_content", " ")
        for call in calls:
            call["id"] = _call_id(call["id"], profile)
        return [item]


def _call_id(call_id: str, profile: ModelProfile) -> str:
    if profile.compat.short_ids and not (len(call_id) == 9 and call_id.isalnum()):
        return hashlib.sha256(call_id.encode()).hexdigest()[:9]
    return call_id
