"""Anthropic's Messages API."""

import json
from collections.abc import AsyncGenerator, Iterator, Sequence

from pygent.config.settings import Effort
from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.apis.history import (
    EMPTY,
    HistoryEncoder,
    Input,
    Segment,
    chat_fields,
    dump,
    portable_id,
    stored_blocks,
)
from pygent.core.providers.apis.http import HttpAPI, json_body
from pygent.core.providers.base import Request
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.replies import PartialReply, PartialToolCall, join_pieces
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, ToolMessage

API = "anthropic"
DEFAULT_MAX_TOKENS = 64_000
INLINE_TOOLS_BETA = "inline-tools-2026-09-15"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
CACHE_MARK = {"type": "ephemeral"}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}
MIN_THINKING_BUDGET = 1024
THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}
_LEVELS: tuple[Effort, ...] = ("low", "medium", "high", "xhigh", "max")
_THINKING_BLOCKS = ("thinking", "redacted_thinking")


class AnthropicMessages(HttpAPI):
    """`POST /v1/messages`."""

    web_search_vendors = ("anthropic",)

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._encoder = _Encoder(endpoint.model)

    def url(self, path: str) -> str:
        """The base URL may be written with or without `/v1`."""
        return self.join_url(f"/v1{path}", "/messages", "/v1")

    async def auth_headers(self) -> dict[str, str]:
        """The key, and the version that every request must name."""
        key = {"x-api-key": self.endpoint.api_key} if self.endpoint.api_key else {}
        return {"anthropic-version": "2023-06-01", **key}

    async def list_models(self) -> list[str]:
        """The models that the key can use."""
        return [model["id"] for model in (await self.fetch_json("/models?limit=100"))["data"]]

    def stream(self, request: Request, profile: ModelProfile, reply: PartialReply) -> AsyncGenerator[Event | None]:
        """Send the request once."""
        history = self._encoder.encode(request, profile)
        reply.provider_data = {"api": API, "blocks": [], **history.provider_data}
        max_tokens = profile.max_tokens or min(profile.info.max_output_tokens or 32_000, DEFAULT_MAX_TOKENS)
        parameters = thinking_parameters(request, profile, max_tokens)
        betas = [INLINE_TOOLS_BETA] if len(history.tools) < len(request.tools) else []
        is_adaptive = parameters.get("thinking", {}).get("type") == "adaptive"
        if is_adaptive and profile.compat.thinking_binding_controls and self._has_unchecked_thinking(request):
            betas.append(BINDING_BETA)
            parameters["thinking"]["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}

        # A request without tools is a summary or a one-off question, so nothing would read its cache.
        cache_mark = profile.parameters(cache_control=CACHE_MARK) if request.tools else {}
        parameters |= profile.parameters(
            model=self.endpoint.model_id,
            max_tokens=max_tokens,
            stream=True,
            system=[{"type": "text", "text": history.system, **cache_mark}] if history.system.strip() else None,
            tools=[WEB_SEARCH] if request.web_search else [_tool(tool, profile) for tool in history.tools] or None,
        )
        messages = _with_cache_marks(history.segments) if cache_mark else [part.data for part in history.segments]
        headers = {"anthropic-beta": ",".join(betas)} if betas else {}
        return self.stream_events("/messages", json_body(parameters, "messages", messages), _Reader(reply), headers)

    def _has_unchecked_thinking(self, request: Request) -> bool:
        """Pygent 0.1 stored no digest of a reply's prefix, so only the server can tell whether that has changed."""
        return any(
            "prefix" not in message.provider_data and "thinking_blocks" in chat_fields(message)
            for message in request.messages
            if isinstance(message, AssistantMessage) and message.model == self.endpoint.model
        )


def thinking_parameters(request: Request, profile: ModelProfile, max_tokens: int) -> Json:
    """The parameters that make a Claude model think and show it, or else its temperature: it cannot have both."""
    info = profile.info
    can_turn_off = "none" in (info.effort_levels or ())
    effort = profile.effort(request, ("none", *_LEVELS) if can_turn_off else _LEVELS)
    prefers_temperature = can_turn_off and effort is None and profile.temperature is not None
    budget = min(THINKING_BUDGETS.get(effort or "medium", 0), max_tokens // 2)
    if not info.supports_reasoning or prefers_temperature or effort == "none":
        thinking = {"type": "disabled"} if effort == "none" else None
        return profile.parameters(thinking=thinking, temperature=profile.temperature)
    if info.adaptive_thinking:
        adaptive = {"type": "adaptive", **profile.parameters(display="summarized")}
        return profile.parameters(thinking=adaptive, output_config={"effort": effort} if effort else None)
    if budget < MIN_THINKING_BUDGET:
        return {}
    return profile.parameters(thinking={"type": "enabled", "budget_tokens": budget})


class _Encoder(HistoryEncoder):
    def can_add_tools(self, profile: ModelProfile) -> bool:
        return profile.compat.tool_additions and profile.info.supports_system_updates

    def encode_added_tools(self, tools: Sequence[Json], profile: ModelProfile) -> list[Json]:
        definitions = [{"type": "tool_definition", "definition": _tool(tool, profile)} for tool in tools]
        return [{"role": "system", "content": [{"type": "tool_addition", "tool": tool} for tool in definitions]}]

    def encode_inputs(self, messages: Sequence[Input], profile: ModelProfile) -> list[Json]:
        blocks: list[Json] = []
        for message in messages:
            content: list[Json] = [{"type": "text", "text": message.text if message.text.strip() else EMPTY}]
            for image in message.images:
                source = {"type": "base64", "media_type": image.media_type, "data": image.data}
                content.append({"type": "image", "source": source})
            if isinstance(message, ToolMessage):
                result = {"type": "tool_result", "tool_use_id": portable_id(message.call_id), "content": content}
                blocks.append(result if message.ok else {**result, "is_error": True})
            else:
                blocks += content
        return [{"role": "user", "content": blocks}]

    def encode_reply(self, reply: AssistantMessage, profile: ModelProfile, *, with_thinking: bool) -> list[Json]:
        received = stored_blocks(reply, API) or [
            *chat_fields(reply).get("thinking_blocks", []),
            {"type": "text", "text": reply.text},
            *({"type": "tool_use"} for _ in reply.tool_calls),
        ]
        calls = iter(reply.tool_calls)
        blocks = []
        for block in received:
            if block["type"] == "tool_use":
                call = next(calls)
                blocks.append({**block, "id": portable_id(call.id), "name": call.name, "input": call.arguments})
            elif block["type"] in _THINKING_BLOCKS:
                blocks += [block] if with_thinking else []
            elif block["type"] != "text" or block["text"].strip():
                blocks.append(block)
        return [{"role": "assistant", "content": blocks or [{"type": "text", "text": EMPTY}]}]


class _Reader:
    """Reads one stream's events into a reply."""

    def __init__(self, reply: PartialReply) -> None:
        self._reply = reply
        self._blocks: dict[int, Json] = {}
        self._calls: dict[int, PartialToolCall] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: Json = {}
        self._stop_reason = ""

    def __call__(self, event: Json) -> Iterator[Event]:
        match event.get("type"):
            case "message_start":
                self._count(event["message"].get("usage"))
            case "content_block_start":
                yield from self._start_block(event["index"], event["content_block"])
            case "content_block_delta":
                yield from self._extend_block(event["index"], event["delta"])
            case "message_delta":
                self._count(event.get("usage"))
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._reply.refusal = (event["delta"].get("stop_details") or {}).get("explanation") or ""
            case "message_stop":
                for (index, key), pieces in self._pieces.items():
                    self._blocks[index][key] = join_pieces(pieces)
                self._reply.provider_data["blocks"] = list(self._blocks.values())
                self._reply.finish_reason = self._stop_reason

    def _start_block(self, index: int, block: Json) -> Iterator[Event]:
        self._blocks[index] = block
        if block["type"] == "tool_use":
            arguments = block.pop("input", None)  # The message's `tool_calls` hold the arguments.
            self._calls[index] = PartialToolCall(
                block["id"], block["name"], [json.dumps(arguments)] if arguments else []
            )
            self._reply.calls.append(self._calls[index])
        elif block["type"] == "thinking" and self._reply.reasoning:
            yield self._reply.add_reasoning("\n\n")
        yield from self._extend_block(index, block)

    def _extend_block(self, index: int, delta: Json) -> Iterator[Event]:
        if delta.get("partial_json") and index in self._calls:
            self._calls[index].pieces.append(delta["partial_json"])
        for key in ("text", "thinking", "signature"):
            if delta.get(key):
                self._pieces.setdefault((index, key), []).append(delta[key])
        if delta.get("text"):
            yield self._reply.add_text(delta["text"])
        if delta.get("thinking"):
            yield self._reply.add_reasoning(delta["thinking"])

    def _count(self, usage: Json | None) -> None:
        self._usage |= {key: value for key, value in (usage or {}).items() if value}
        reply = self._reply
        reply.cache_read_tokens = self._usage.get("cache_read_input_tokens", 0)
        reply.cache_write_tokens = self._usage.get("cache_creation_input_tokens", 0)
        reply.input_tokens = self._usage.get("input_tokens", 0) + reply.cache_read_tokens + reply.cache_write_tokens
        reply.output_tokens = self._usage.get("output_tokens", 0)


def _tool(tool: Json, profile: ModelProfile) -> Json:
    function = tool["function"]
    schema = {"type": "object", **function.get("parameters", {})}
    return profile.parameters(
        name=function["name"],
        description=function.get("description"),
        # Anthropic refuses a union at the top level, which some MCP servers write.
        input_schema={key: value for key, value in schema.items() if key not in ("oneOf", "anyOf", "allOf")},
        eager_input_streaming=True,  # Otherwise a long argument arrives after one long silence.
    )


def _with_cache_marks(segments: list[Segment]) -> list[bytes]:
    """Mark the end of this request, and the end of the one before it.

    The server looks only twenty blocks back from a mark, which one step with many calls can exceed.
    """
    messages = [segment.data for segment in segments]
    replies = (
        index for index in reversed(range(len(segments))) if isinstance(segments[index].source, AssistantMessage)
    )
    for index in (len(segments) - 1, next(replies, 0) - 1):
        if index >= 0:
            message = json.loads(messages[index])
            message["content"][-1]["cache_control"] = CACHE_MARK
            messages[index] = dump(message)
    return messages
