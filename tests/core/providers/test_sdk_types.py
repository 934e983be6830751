"""Pygent's requests against the types of the vendors' own SDKs, so that a change in an API shows here."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import NoneType, UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin, get_type_hints

import ollama as ollama_sdk
import pytest
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
from google.genai import types as genai
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import is_typeddict

from pygent.core.providers import Request
from pygent.messages import AssistantMessage, Image, ToolCall, ToolMessage, UserMessage
from tests.support.vendors import PIXEL, SIGNATURE, TOOLS, anthropic, gemini, ollama, one_step, openai
from tests.support.wire_server import chat, piece

LATE_TOOL = {"type": "function", "function": {**TOOLS[0]["function"], "name": "late"}}
FOREIGN_STEP = [
    UserMessage("And this?", (Image("image/png", PIXEL),)),
    AssistantMessage("Looking.", (ToolCall("functions.read:0", "read", {"path": "b"}),), model="another"),
    ToolMessage("functions.read:0", "read", "No such file.", ok=False),
]


@pytest.fixture
def transport():
    return "direct"


def fits(value, kind):
    """Whether JSON data has a type. Unlike pydantic's check of a `TypedDict`, an unknown key does not fit."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return fits(value, arguments[0])
    if origin in (Union, UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if get_origin(field) is Required}
        is_complete = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return is_complete and all(fits(item, fields[name]) for name, item in value.items())
    if origin:
        if issubclass(origin, Mapping):
            return isinstance(value, dict)
        return issubclass(origin, Iterable) and isinstance(value, list) and all(fits(v, arguments[0]) for v in value)
    return isinstance(value, int | float if kind is float else kind or NoneType)


async def full_request(provider, wire):
    """A request with all that pygent can send: its own reply, another model's, images, a failure and a late tool."""
    history = [*await one_step(provider), *FOREIGN_STEP]
    async for _ in provider.stream(Request(history, [*TOOLS, LATE_TOOL], effort="high", session_id="abc")):
        pass
    return wire.requests[-1]


def test_the_check_notices_an_unknown_key_a_missing_one_and_a_wrong_value():
    request = {"model": "m", "max_tokens": 1, "stream": True, "messages": [{"role": "user", "content": "Hi."}]}
    assert fits(request, MessageCreateParamsStreaming)
    for message in ({"role": "user", "content": "Hi.", "name": "x"}, {"role": "user"}, {"role": "tool", "content": ""}):
        assert not fits(request | {"messages": [message]}, MessageCreateParamsStreaming)


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-4-5"])
async def test_anthropic(vendor, wire, model):
    request = await full_request(vendor(anthropic, model=model, max_tokens=9000, temperature=0.5), wire)
    assert fits(request, MessageCreateParamsStreaming)
    is_current = model.endswith("5-5")
    assert request["thinking"]["type"] == ("adaptive" if is_current else "enabled")
    assert (request["messages"][-1]["role"] == "system") == is_current
    assert "temperature" not in request
    assert ":" not in request["messages"][3]["content"][1]["id"]


async def test_openai_responses(vendor, wire):
    request = await full_request(vendor(openai, max_tokens=9000, temperature=0.5), wire)
    assert fits(request, ResponseCreateParamsStreaming)
    kinds = [item.get("phase") or item["type"] for item in request["input"]]
    assert kinds[1:4] == ["reasoning", "commentary", "function_call"]
    assert (kinds[-1], request["prompt_cache_key"]) == ("additional_tools", "abc")


async def test_openai_chat(connect, wire):
    wire.otherwise = lambda _: chat("Reading.", piece("read", "{}", id="x", index=0))
    request = await full_request(connect(max_tokens=9000, temperature=0.5), wire)
    assert fits(request, CompletionCreateParamsStreaming)


async def test_gemini(vendor, wire):
    request = await full_request(vendor(gemini, max_tokens=9000, temperature=0.5), wire)
    assert request.keys() == {"contents", "systemInstruction", "tools", "generationConfig"}
    for content in [request["systemInstruction"], *request["contents"]]:
        genai.Content.model_validate_json(json.dumps(content))
    genai.Tool.model_validate(request["tools"][0])
    assert genai.GenerationConfig.model_validate(request["generationConfig"]).thinking_config.thinking_level == "HIGH"
    calls = [part for content in request["contents"] for part in content["parts"] if "functionCall" in part]
    assert [part["thoughtSignature"] for part in calls] == [SIGNATURE, "skip_thought_signature_validator"]


async def test_ollama(vendor, wire):
    request = await full_request(vendor(ollama, max_tokens=9000, temperature=0.5), wire)
    # The server knows these too, though its Python SDK does not.
    assert request.keys() - {"truncate", "shift"} <= ollama_sdk._types.ChatRequest.model_fields.keys()
    assert request["options"].keys() <= ollama_sdk.Options.model_fields.keys()
    for message in request["messages"]:
        assert message.keys() - {"tool_call_id"} <= ollama_sdk.Message.model_fields.keys()
        images = [ollama_sdk.Image(value=image) for image in message.get("images", [])]
        ollama_sdk.Message.model_validate(message | {"images": images})
    assert request["messages"][3]["tool_name"] == "read"


@pytest.mark.parametrize("speak", [anthropic, openai, gemini])
async def test_a_reply_that_pygent_0_1_stored_goes_back_with_its_signature(vendor, wire, speak):
    stored = {
        anthropic: {"message": {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}]}},
        openai: {"message": {"reasoning_items": [{"type": "reasoning", "id": "rs_1", "encrypted_content": SIGNATURE}]}},
        gemini: {"calls": {"c1": {"provider_specific_fields": {"thought_signature": SIGNATURE}}}},
    }
    provider = vendor(speak)
    reply = replace(FOREIGN_STEP[1], tool_calls=(ToolCall("c1", "read"),), model=provider.model)
    history = [UserMessage("Hi."), replace(reply, provider_data=stored[speak]), ToolMessage("c1", "read", "text")]
    await provider.complete(history, TOOLS)
    assert SIGNATURE in json.dumps(wire.requests[0])
    if speak is anthropic:
        assert fits(wire.requests[0], MessageCreateParamsStreaming)
        assert wire.requests[0]["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
        assert "thinking-binding-controls" in wire.headers[0]["anthropic-beta"]
    if speak is openai:
        assert fits(wire.requests[0], ResponseCreateParamsStreaming)
