"""Google's Gemini API."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from functools import partial
from urllib.parse import quote, urlsplit

from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.apis.history import EMPTY, HistoryEncoder, Input, stored_blocks
from pygent.core.providers.apis.http import HttpAPI, json_body
from pygent.core.providers.base import Request
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.replies import PartialReply, PartialToolCall
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, ToolCall, ToolMessage

API = "gemini"
NO_SIGNATURE = "skip_thought_signature_validator"  # Google's stand-in for calls that another model made.
THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24_576}


class Gemini(HttpAPI):
    """`POST /v1beta/models/NAME:streamGenerateContent`."""

    pauses_mid_reply = True
    web_search_vendors = ("gemini",)

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._encoder = _Encoder(endpoint.model)

    def url(self, path: str) -> str:
        """A base URL that is only a host gets the API's version."""
        has_path = urlsplit(self.endpoint.base_url or "").path.strip("/")
        return self.join_url(path if has_path else f"/v1beta{path}")

    async def auth_headers(self) -> dict[str, str]:
        """The key goes in a header, where logs of URLs do not show it."""
        return {"x-goog-api-key": self.endpoint.api_key} if self.endpoint.api_key else {}

    async def list_models(self) -> list[str]:
        """The models that can chat."""
        models = (await self.fetch_json("/models?pageSize=200"))["models"]
        chat_models = (model for model in models if "generateContent" in model.get("supportedGenerationMethods", []))
        return [model["name"].removeprefix("models/") for model in chat_models]

    def stream(self, request: Request, profile: ModelProfile, reply: PartialReply) -> AsyncGenerator[Event | None]:
        """Send the request once."""
        history = self._encoder.encode(request, profile)
        reply.provider_data = {"api": API, "blocks": []}
        functions = [{"functionDeclarations": list(map(_declaration, history.tools))}] if history.tools else None
        parameters = profile.parameters(
            systemInstruction={"parts": [{"text": history.system}]} if history.system else None,
            tools=[{"googleSearch": {}}] if request.web_search else functions,
            generationConfig=profile.parameters(
                temperature=profile.temperature,
                maxOutputTokens=profile.max_tokens,
                thinkingConfig=self._thinking_config(request, profile),
            ),
        )
        body = json_body(parameters, "contents", [segment.data for segment in history.segments])
        path = f"/models/{quote(self.endpoint.model_id)}:streamGenerateContent?alt=sse"
        return self.stream_events(path, body, partial(_read, reply))

    def _thinking_config(self, request: Request, profile: ModelProfile) -> Json | None:
        if not profile.info.supports_reasoning:
            return None
        if self.endpoint.model_id.startswith("gemini-2"):  # Levels came with Gemini 3.
            effort = profile.effort(request, ("none", "minimal", "low", "medium", "high"))
            return profile.parameters(includeThoughts=True, thinkingBudget=THINKING_BUDGETS.get(effort or ""))
        has_minimal = "minimal" in (profile.info.effort_levels or ())
        effort = profile.effort(
            request, ("minimal", "low", "medium", "high") if has_minimal else ("low", "medium", "high")
        )
        return profile.parameters(includeThoughts=True, thinkingLevel=effort and effort.upper())


def _read(reply: PartialReply, event: Json) -> Iterator[Event]:
    if usage := event.get("usageMetadata"):
        reply.input_tokens = usage.get("promptTokenCount", 0)
        reply.cache_read_tokens = usage.get("cachedContentTokenCount", 0)
        reply.output_tokens = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
    if block_reason := event.get("promptFeedback", {}).get("blockReason"):
        reply.finish_reason = "content_filter"
        reply.refusal = block_reason
    for candidate in event.get("candidates", [])[:1]:
        for part in candidate.get("content", {}).get("parts", []):
            _store_part(reply.provider_data["blocks"], part)
            if call := part.get("functionCall"):
                reply.calls.append(PartialToolCall.whole(call.get("id"), call["name"], call.pop("args", {})))
            elif part.get("text"):
                yield reply.add_reasoning(part["text"]) if part.get("thought") else reply.add_text(part["text"])
        if sources := candidate.get("groundingMetadata", {}).get("groundingChunks"):
            reply.provider_data.setdefault("sources", []).extend(sources)
        reply.finish_reason = candidate.get("finishReason") or reply.finish_reason


def _store_part(parts: list[Json], part: Json) -> None:
    """Join the streamed pieces of a text. A signed part must stay as it came."""
    is_plain_text = part.keys() <= {"text", "thought"}
    if is_plain_text and parts and parts[-1].keys() == part.keys() and parts[-1].get("thought") == part.get("thought"):
        parts[-1] = {**part, "text": parts[-1]["text"] + part["text"]}
    elif not is_plain_text or part.get("text"):
        parts.append(part)


class _Encoder(HistoryEncoder):
    def encode_inputs(self, messages: Sequence[Input], profile: ModelProfile) -> list[Json]:
        results: list[Json] = []
        user_parts: list[Json] = []
        for message in messages:
            images = [{"inlineData": {"mimeType": image.media_type, "data": image.data}} for image in message.images]
            if not isinstance(message, ToolMessage):
                user_parts += [{"text": message.text or EMPTY}, *images]
                continue
            response = {"output" if message.ok else "error": message.text}
            result: Json = {"id": message.call_id, "name": message.name, "response": response}
            if "gemini-2" in self.model:  # Images in results came with Gemini 3.
                user_parts += images
            elif images:
                result["parts"] = images
            results.append({"functionResponse": result})
        return [{"role": "user", "parts": parts} for parts in (results, user_parts) if parts]

    def encode_reply(self, reply: AssistantMessage, profile: ModelProfile, *, with_thinking: bool) -> list[Json]:
        received = stored_blocks(reply, API) if with_thinking else None
        if not received:
            received = [{"text": reply.text or EMPTY}] if reply.text or not reply.tool_calls else []
            for position, call in enumerate(reply.tool_calls):
                signature = _chat_signature(reply, call) if with_thinking else None
                # Of parallel calls, only the first is signed.
                signed = {"thoughtSignature": signature or NO_SIGNATURE} if position == 0 else {}
                received.append({"functionCall": {}, **signed})
        calls = iter(reply.tool_calls)
        parts = [{**part, "functionCall": _call(next(calls))} if "functionCall" in part else part for part in received]
        return [{"role": "model", "parts": parts}]


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "name": call.name, "args": call.arguments}


def _chat_signature(reply: AssistantMessage, call: ToolCall) -> str | None:
    """The signature of a call that came through litellm."""
    fields = reply.provider_data.get("calls", {}).get(call.id, {}).get("provider_specific_fields", {})
    signature: str | None = fields.get("thought_signature")
    return signature


def _declaration(tool: Json) -> Json:
    """`parametersJsonSchema` takes any schema, while `parameters` refuses keywords that MCP servers often use."""
    return {"parametersJsonSchema" if key == "parameters" else key: value for key, value in tool["function"].items()}
