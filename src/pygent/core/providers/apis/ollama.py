"""Ollama's own chat API."""

import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from functools import partial

from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.apis.history import HistoryEncoder, Input, dump
from pygent.core.providers.apis.http import HttpAPI, json_body
from pygent.core.providers.base import Request
from pygent.core.providers.catalog import FREE, ModelInfo
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.replies import PartialReply, PartialToolCall
from pygent.errors import ProviderError
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, ToolMessage

MAX_CONTEXT_WINDOW = 32_768  # Ollama allocates the whole context window at once, and many models claim 128,000.
MIN_CONTEXT_WINDOW = 8_000


class Ollama(HttpAPI):
    """`POST /api/chat`."""

    pauses_mid_reply = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._encoder = _Encoder(endpoint.model)

    def url(self, path: str) -> str:
        """The base URL may be that of Ollama's OpenAI-compatible API."""
        return self.join_url(f"/api{path}", "/v1", "/api")

    async def list_models(self) -> list[str]:
        """The chat models that have been pulled, newest first."""
        return [model["name"] for model in (await self.fetch_json("/tags"))["models"] if "embed" not in model["name"]]

    async def describe(self, info: ModelInfo) -> ModelInfo | None:
        """Ask for the model's context window and capabilities. If that fails, the next request will say why."""
        try:
            return _model_info(info.vendor, await self.fetch_json("/show", {"model": self.endpoint.model_id}))
        except (ProviderError, ValueError, TypeError, AttributeError):
            return None

    def stream(self, request: Request, profile: ModelProfile, reply: PartialReply) -> AsyncGenerator[Event | None]:
        """Send the request once."""
        history = self._encoder.encode(request, profile)
        parameters = profile.parameters(
            model=self.endpoint.model_id,
            stream=True,
            tools=list(history.tools) or None,
            format=request.response_schema,
            think=think_parameter(self.endpoint, request, profile),
            options=profile.parameters(
                num_ctx=profile.info.context_window, temperature=profile.temperature, num_predict=profile.max_tokens
            ),
            # By default, Ollama silently drops old messages when the prompt or the reply does not fit.
            truncate=False,
            shift=False,
        )
        system = dump({"role": "system", "content": history.system}) if history.system else b""
        body = json_body(parameters, "messages", [system, *(segment.data for segment in history.segments)])
        return self.stream_events("/chat", body, partial(_read, reply))


def think_parameter(endpoint: Endpoint, request: Request, profile: ModelProfile) -> str | bool | None:
    """The value of `think`. Older servers take levels only for gpt-oss, which cannot turn thinking off."""
    if "gpt-oss" in endpoint.model_id:
        return profile.effort(request, ("low", "medium", "high"))
    effort = profile.effort(request)
    return effort and effort != "none"


def _read(reply: PartialReply, event: Json) -> Iterator[Event]:
    message = event.get("message") or {}
    if message.get("thinking"):
        yield reply.add_reasoning(message["thinking"])
    if message.get("content"):
        yield reply.add_text(message["content"])
    for call in message.get("tool_calls") or []:
        function = call["function"]
        reply.calls.append(PartialToolCall.whole(call.get("id"), function["name"], function.get("arguments")))
    if event.get("done"):
        reply.finish_reason = event.get("done_reason") or "stop"
        reply.input_tokens = event.get("prompt_eval_count", 0)
        reply.output_tokens = event.get("eval_count", 0)


class _Encoder(HistoryEncoder):
    def encode_inputs(self, messages: Sequence[Input], profile: ModelProfile) -> list[Json]:
        items = []
        for message in messages:
            item: Json = {"role": message.role, "content": message.text}
            if message.images:
                item["images"] = [image.data for image in message.images]
            if isinstance(message, ToolMessage):
                item |= {"tool_name": message.name, "tool_call_id": message.call_id}
            items.append(item)
        return items

    def encode_reply(self, reply: AssistantMessage, profile: ModelProfile, *, with_thinking: bool) -> list[Json]:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in reply.tool_calls
        ]
        item: Json = {"role": "assistant", "content": reply.text}
        if with_thinking and reply.reasoning:
            item["thinking"] = reply.reasoning
        return [{**item, "tool_calls": calls} if calls else item]


def _model_info(vendor: str, shown: Json) -> ModelInfo:
    details = shown.get("model_info") or {}
    is_cloud_model = bool(shown.get("remote_host"))
    supported = int(details.get(f"{details.get('general.architecture')}.context_length") or MIN_CONTEXT_WINDOW)
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
    wanted = max(int(in_modelfile[1]), MIN_CONTEXT_WINDOW) if in_modelfile else MAX_CONTEXT_WINDOW
    capabilities = shown.get("capabilities", ["tools"])
    return ModelInfo(
        vendor,
        supported if is_cloud_model else min(supported, wanted),
        supports_tools="tools" in capabilities,
        supports_images="vision" in capabilities,
        supports_reasoning="thinking" in capabilities,
        prices={} if is_cloud_model else FREE,
        parameter_count=None if is_cloud_model else details.get("general.parameter_count"),
    )
