"""OpenAI's Responses API."""

import json
from collections.abc import AsyncGenerator, Iterator, Sequence
from functools import partial

from pygent.core.providers import failures
from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.apis.history import EMPTY, HistoryEncoder, Input, chat_fields, portable_id, stored_blocks
from pygent.core.providers.apis.http import json_body
from pygent.core.providers.apis.openai_chat import OpenAIServer
from pygent.core.providers.base import Request
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.replies import PartialReply, PartialToolCall
from pygent.core.providers.wire import data_url
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, ToolCall, ToolMessage

API = "openai-responses"
MIN_OUTPUT_TOKENS = 16
FREE_FORM_TOOL = "apply_patch"  # OpenAI's models write a patch better as plain text than inside a JSON string.


class OpenAIResponses(OpenAIServer):
    """`POST /v1/responses`. OpenAI is asked to store nothing, so each request carries the whole conversation.

    Attributes:
        namespace: The name under which the tools are grouped, if the server requires that.
    """

    pauses_mid_reply = True
    web_search_vendors = ("openai",)
    namespace: str | None = None

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._encoder = _Encoder(endpoint.model, self.namespace)

    def stream(self, request: Request, profile: ModelProfile, reply: PartialReply) -> AsyncGenerator[Event | None]:
        """Send the request once."""
        history = self._encoder.encode(request, profile)
        reply.provider_data = {"api": API, "blocks": [], **history.provider_data}
        tools = [{"type": "web_search"}] if request.web_search else _tools(history.tools, self.namespace, profile)
        reasons = profile.info.supports_reasoning
        parameters = profile.parameters(
            model=self.endpoint.model_id,
            stream=True,
            store=False,
            instructions=history.system or None,
            tools=tools or None,
            reasoning=profile.parameters(summary="auto", effort=profile.effort(request)) if reasons else None,
            include=["reasoning.encrypted_content"] if reasons else None,
            # OpenAI's reasoning models take no temperature.
            temperature=None if reasons and profile.info.vendor == "openai" else profile.temperature,
            max_output_tokens=profile.max_tokens and max(profile.max_tokens, MIN_OUTPUT_TOKENS),
            prompt_cache_key=request.session_id or None,
        )
        body = json_body(parameters, "input", [segment.data for segment in history.segments])
        return self.stream_events("/responses", body, partial(self._read, reply))

    def _read(self, reply: PartialReply, event: Json) -> Iterator[Event]:
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                yield reply.add_text(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                yield reply.add_reasoning(event["delta"])
            case "reasoning_summary_part.added" if reply.reasoning:
                yield reply.add_reasoning("\n\n")
            case "output_item.done":  # The item in `output_item.added` may have only part of its encrypted content.
                yield from _add_item(reply, event["item"])
            case "completed" | "incomplete":
                response = event["response"]
                if not reply.provider_data["blocks"]:  # Some gateways send the items only here.
                    for item in response.get("output") or []:
                        yield from _add_item(reply, item)
                _read_usage(reply, response.get("usage") or {})
                details = response.get("incomplete_details") or {}
                reply.finish_reason = details.get("reason") or event["type"].removeprefix("response.")
            case "failed":
                raise failures.error_in_stream(self.endpoint, event["response"].get("error") or "the response failed")
            case "error":
                raise failures.error_in_stream(self.endpoint, event)


def _add_item(reply: PartialReply, item: Json) -> Iterator[Event]:
    reply.provider_data["blocks"].append(item)
    if item["type"] == "function_call":
        reply.calls.append(PartialToolCall.whole(item.get("call_id"), item["name"], item.get("arguments") or ""))
    elif item["type"] == "custom_tool_call":
        reply.calls.append(PartialToolCall.whole(item.get("call_id"), item["name"], {"input": item.get("input", "")}))
    elif item["type"] == "message" and not reply.text:  # The server sent no deltas.
        for part in item["content"]:
            yield reply.add_text(part.get("text") or part.get("refusal") or "")


def _read_usage(reply: PartialReply, usage: Json) -> None:
    details = usage.get("input_tokens_details") or {}
    reply.input_tokens = usage.get("input_tokens") or 0
    reply.output_tokens = usage.get("output_tokens") or 0
    reply.cache_read_tokens = details.get("cached_tokens") or 0
    reply.cache_write_tokens = details.get("cache_write_tokens") or 0


class _Encoder(HistoryEncoder):
    def __init__(self, model: str, namespace: str | None) -> None:
        super().__init__(model)
        self._namespace = namespace

    def can_add_tools(self, profile: ModelProfile) -> bool:
        # Another vendor's server might ignore the item, and the model would never see the tool.
        return profile.compat.tool_additions and profile.info.vendor == "openai"

    def encode_added_tools(self, tools: Sequence[Json], profile: ModelProfile) -> list[Json]:
        return [{"type": "additional_tools", "role": "developer", "tools": _tools(tools, self._namespace, profile)}]

    def encode_inputs(self, messages: Sequence[Input], profile: ModelProfile) -> list[Json]:
        items: list[Json] = []
        for message in messages:
            text = message.text or EMPTY
            content = [{"type": "input_text", "text": text}]
            content += [
                {"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images
            ]
            if isinstance(message, ToolMessage):
                output = content if message.images else text
                kind = "custom_tool_call" if _is_free_form(message.name, profile) else "function_call"
                items.append({"type": f"{kind}_output", "call_id": portable_id(message.call_id), "output": output})
            else:
                items.append({"type": "message", "role": "user", "content": content})
        return items

    def encode_reply(self, reply: AssistantMessage, profile: ModelProfile, *, with_thinking: bool) -> list[Json]:
        received = stored_blocks(reply, API) if with_thinking else None
        if not received:
            received = list(chat_fields(reply).get("reasoning_items", [])) if with_thinking else []
            if reply.text or not reply.tool_calls:
                received.append({"type": "message", "role": "assistant", "content": reply.text or EMPTY})
            namespace = {"namespace": self._namespace} if self._namespace else {}
            received += [{"type": "function_call", **namespace} for _ in reply.tool_calls]
        calls = iter(reply.tool_calls)
        items = []
        for item in received:
            if item["type"] in ("function_call", "custom_tool_call"):
                items.append(_call(item, next(calls), profile))
            elif item["type"] != "reasoning":
                items.append(item)
            elif item.get("encrypted_content") or item.get("content"):  # An id alone names an item that was not stored.
                items.append({**item, "summary": item.get("summary") or []})
        while items[-1]["type"] == "reasoning":  # It is refused without the item that followed it.
            items.pop()
        return items


def _is_free_form(tool: str, profile: ModelProfile) -> bool:
    return tool == FREE_FORM_TOOL and profile.compat.free_form_tools and profile.info.vendor == "openai"


def _call(item: Json, call: ToolCall, profile: ModelProfile) -> Json:
    kind = "custom_tool_call" if _is_free_form(call.name, profile) else "function_call"
    if item["type"] != kind:  # The item's id and arguments belong to the other kind.
        item = {key: value for key, value in item.items() if key == "namespace"}
    item = {**item, "type": kind, "call_id": portable_id(call.id), "name": call.name}
    if kind == "custom_tool_call":
        return {**item, "input": str(call.arguments.get("input", ""))}
    arguments = item.get("arguments") if not call.fault else None
    return {**item, "arguments": arguments or json.dumps(call.arguments, ensure_ascii=False)}


def _tool(function: Json, profile: ModelProfile) -> Json:
    if _is_free_form(function["name"], profile):
        return {"type": "custom", "name": function["name"], "description": function["description"]}
    # In strict mode, the server may tighten a schema until its optional arguments are required.
    return {"type": "function", "parameters": {}, **function, "strict": False}


def _tools(tools: Sequence[Json], namespace: str | None, profile: ModelProfile) -> list[Json]:
    functions = [_tool(tool["function"], profile) for tool in tools]
    if namespace and functions:
        return [{"type": "namespace", "name": namespace, "description": "The agent's tools.", "tools": functions}]
    return functions
