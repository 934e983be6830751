"""Anthropic, OpenAI, Gemini and Ollama through litellm, each against its own wire format."""

import json

import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from pygent.core.providers import ProviderError, Request
from pygent.errors import ContextOverflowError
from pygent.events import Notice, Waiting
from pygent.messages import Image, SystemMessage, ToolMessage, UserMessage
from tests.support.wire_server import Answer, sse, whole

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
SIGNATURE = "c2lnbmVkLWJ5LXRoZS12ZW5kb3I="
START = [SystemMessage("Be brief."), UserMessage("Read a.")]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "description": "Read.", "parameters": SCHEMA}}]


def anthropic(thinking=("Let me ", "look."), stop="tool_use"):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    usage = {
        "input_tokens": 100,
        "cache_read_input_tokens": 800,
        "cache_creation_input_tokens": 100,
        "output_tokens": 1,
    }
    thoughts = [{"type": "thinking_delta", "thinking": words} for words in thinking]
    thoughts.append({"type": "signature_delta", "signature": SIGNATURE})
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": []}
    arguments = [{"type": "input_json_delta", "partial_json": text} for text in ("", '{"path"', ': "a"}')]
    return sse(
        {"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}},
        *block(0, {"type": "thinking", "thinking": "", "signature": ""}, *thoughts),
        *block(1, {"type": "redacted_thinking", "data": "aGlkZGVu"}),
        {"type": "ping"},
        *block(2, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Reading."}),
        *block(3, {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}}, *arguments),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage | {"output_tokens": 50}},
        {"type": "message_stop"},
        named=True,
    )


def openai():
    """The Responses API. Chat completions are the format of `test_faults.py`."""
    summary = [{"type": "summary_text", "text": "Let me look."}]
    thought = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "read", "arguments": '{"path": "a"}'}
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
    usage["input_tokens_details"] = {"cached_tokens": 800, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 10}
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt", "output": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    words = {"item_id": "msg_1", "output_index": 1, "content_index": 0, "delta": "Reading.", "logprobs": []}
    events = [
        ("created", {"response": response | {"status": "in_progress"}}),
        ("output_item.added", {"item": {"type": "reasoning", "id": "rs_1", "summary": []}}),
        ("reasoning_summary_text.delta", {"item_id": "rs_1", "summary_index": 0, "delta": "Let me look."}),
        ("output_item.done", {"item": thought}),
        ("output_text.delta", words),
        ("output_item.added", {"output_index": 2, "item": call | {"arguments": ""}}),
        ("function_call_arguments.delta", {"item_id": "fc_1", "output_index": 2, "delta": call["arguments"]}),
        ("output_item.done", {"output_index": 2, "item": call}),
        ("completed", {"response": response | {"status": "completed", "output": [thought, call], "usage": usage}}),
    ]
    numbered = [
        {"type": f"response.{kind}", "sequence_number": number, "output_index": 0, **fields}
        for number, (kind, fields) in enumerate(events)
    ]
    return sse(*numbered, named=True)


def gemini(finish="STOP"):
    def chunk(part, **fields):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0, **fields}], **head}

    head = {"modelVersion": "gemini-pro-latest", "responseId": "r1", "usageMetadata": {"promptTokenCount": 1000}}

    call = {"functionCall": {"name": "read", "args": {"path": "a"}}, "thoughtSignature": SIGNATURE}
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 800, "totalTokenCount": 1050}
    return sse(
        chunk({"text": "Let me look.", "thought": True}),
        chunk({"text": "Reading."}),
        *([chunk(call)] if finish == "STOP" else []),
        chunk({"text": ""}, finishReason=finish)
        | {"usageMetadata": usage | {"candidatesTokenCount": 40, "thoughtsTokenCount": 10}},
    )


def ollama(*messages):
    call = {"tool_calls": [{"id": "call_1", "function": {"index": 0, "name": "read", "arguments": {"path": "a"}}}]}
    lines = [
        {"message": m, "done": False} for m in messages or ({"thinking": "Let me look."}, {"content": "Reading."}, call)
    ]
    lines.append({"message": {}, "done": True, "done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 50})
    for line in lines:
        line |= {"model": "coder", "created_at": "2026-01-01T00:00:00Z"}
        line["message"] = {"role": "assistant", "content": ""} | line["message"]
    return Answer([json.dumps(line) + "\n" for line in lines], kind="application/x-ndjson")


def shown(*abilities, window=131_072, **fields):
    info = {"general.architecture": "qwen3", "qwen3.context_length": window}
    return whole({"capabilities": ["completion", *abilities], "model_info": info, **fields})


VENDORS = {
    anthropic: "anthropic/claude-sonnet-5-5",
    openai: "openai/responses/gpt-6.2-sol",
    gemini: "gemini/gemini-pro-latest",
    ollama: "ollama/coder",
}


@pytest.fixture
def vendor(connect, wire):
    wire.pages["/api/show"] = shown("tools", "vision", "thinking")

    def vendor(speak, **options):
        wire.otherwise = lambda _: speak()
        return connect(VENDORS[speak], transport="litellm", **options)

    return vendor


async def one_step(provider):
    """The history after a call whose result has an image."""
    reply = await provider.complete(START, TOOLS)
    return [*START, reply, ToolMessage(reply.tool_calls[0].id, "read", "A PNG.", images=(Image("image/png", PIXEL),))]


@pytest.mark.parametrize("speak", VENDORS)
async def test_words_thinking_calls_usage_and_images_make_the_round_trip(vendor, wire, speak):
    provider = vendor(speak, reasoning_effort="low")
    history = await one_step(provider)
    reply, local = history[2], speak is ollama
    assert (reply.text, reply.reasoning) == ("Reading.", "Let me look.")
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("read", {"path": "a"})]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (1000, 50)
    assert (reply.usage.cached_tokens, reply.usage.cost > 0) == ((0, False) if local else (800, True))
    await provider.complete(history, TOOLS)
    sent = json.dumps(wire.requests[1])
    assert PIXEL in sent
    assert ("Let me look." if local else SIGNATURE) in sent
    assert "sk-dummy" in f"{wire.headers[1]}{wire.paths[1]}"


@pytest.mark.parametrize("first", VENDORS)
async def test_no_other_vendor_gets_thinking_or_signatures_after_a_switch(vendor, wire, first):
    history = await one_step(vendor(first))
    for second in VENDORS.keys() - {first}:
        await vendor(second).complete(history, TOOLS)
        sent = json.dumps(wire.requests[-1])
        assert "A PNG." in sent
        assert SIGNATURE not in sent
        assert "Let me look." not in sent


@pytest.mark.parametrize("drop", [True, False])
@pytest.mark.parametrize("speak", VENDORS)
async def test_a_stream_that_stops_before_its_end_is_retried(vendor, wire, speak, drop):
    cut = speak()
    cut.pieces, cut.drop = cut.pieces[: -2 if speak is anthropic else -1], drop
    wire.answers = [cut]
    items = [item async for item in vendor(speak).stream(Request(START, TOOLS))]
    assert (len(wire.requests), sum(isinstance(item, Waiting) for item in items)) == (2, 1)
    assert (items[-1].text, len(items[-1].tool_calls)) == ("Reading.", 1)


def error(speak, status, kind, message, **headers):
    bodies = {
        anthropic: {"type": "error", "error": {"type": kind, "message": message}},
        openai: {"error": {"message": message, "type": "invalid_request_error", "code": kind}},
        gemini: {"error": {"code": status, "message": message, "status": kind}},
        ollama: {"error": message},
    }
    return whole(bodies[speak], status, **headers)


@pytest.mark.parametrize(
    ("speak", "status", "kind", "message", "words"),
    [
        (anthropic, 401, "authentication_error", "invalid x-api-key", "invalid x-api-key. Set ANTHROPIC_API_KEY"),
        (anthropic, 404, "not_found_error", "model: claude", "Check --model"),
        (anthropic, 400, "invalid_request_error", "prompt is too long: 9000 tokens > 8000 maximum", "too large"),
        (openai, 401, "invalid_api_key", "Incorrect API key provided.", "provided. Set OPENAI_API_KEY"),
        (openai, 400, "context_length_exceeded", "Your input exceeds the context window.", "too large"),
        (gemini, 400, "INVALID_ARGUMENT", "API key not valid.", "not valid. Set GEMINI_API_KEY"),
        (
            gemini,
            400,
            "INVALID_ARGUMENT",
            "The input exceeds the maximum number of tokens allowed (8000).",
            "too large",
        ),
        (ollama, 404, "", "model 'coder' not found", "`ollama pull coder`"),
        (ollama, 400, "", "the input length exceeds the context length", "too large"),
    ],
)
async def test_each_vendors_errors_are_one_line_after_one_request(vendor, wire, speak, status, kind, message, words):
    wire.answers = [error(speak, status, kind, message)]
    with pytest.raises(ProviderError, match=f"^[^\n{{]*{words}[^\n{{]*$") as caught:
        await vendor(speak).complete(START, TOOLS)
    assert isinstance(caught.value, ContextOverflowError) == (words == "too large")
    assert len(wire.requests) == 1


@pytest.mark.parametrize("speak", VENDORS)
async def test_each_vendors_retry_after_is_followed(vendor, wire, speak):
    wire.answers = [error(speak, 429, "rate_limit_error", "Slow down.", Retry_After="0.05")]
    items = [item async for item in vendor(speak).stream(Request(START, TOOLS))]
    assert (items[0].seconds, items[-1].text) == (0.05, "Reading.")


@pytest.mark.parametrize("speak", VENDORS)
async def test_each_vendor_says_when_it_cannot_be_reached(vendor, speak):
    with pytest.raises(ProviderError, match=r"^Cannot reach http://127\.0\.0\.1:1\."):
        await vendor(speak, base_url="http://127.0.0.1:1").complete(START)


async def test_anthropic_gets_its_blocks_back_whole_and_cache_breakpoints(vendor, wire):
    provider = vendor(anthropic)
    *history, result = await one_step(provider)
    await provider.complete([*history, ToolMessage(result.call_id, "read", "text")], TOOLS)
    sent = wire.requests[1]
    assert sent["messages"][1]["content"][:2] == [
        {"type": "thinking", "thinking": "Let me look.", "signature": SIGNATURE},
        {"type": "redacted_thinking", "data": "aGlkZGVu"},
    ]
    breakpoints = [
        blocks[-1]["cache_control"] for blocks in (sent["system"], *(m["content"] for m in sent["messages"][::2]))
    ]
    assert breakpoints == [{"type": "ephemeral"}] * json.dumps(sent).count("cache_control")
    assert history[2].usage.cost == pytest.approx(100 * 2e-6 + 800 * 1e-7 + 100 * 2.5e-6 + 50 * 1e-5)


async def test_thinking_that_anthropic_omits_still_has_its_signature_sent_back(vendor, wire):
    provider, wire.answers = vendor(anthropic), [anthropic(thinking=())]
    await provider.complete(await one_step(provider), TOOLS)
    assert wire.requests[1]["messages"][1]["content"][0] == {"type": "thinking", "thinking": "", "signature": SIGNATURE}


async def test_the_calls_of_a_reply_that_anthropic_stops_as_a_refusal_do_not_run(vendor, wire):
    wire.answers = [anthropic(stop="refusal")]
    with pytest.raises(ProviderError, match="content filter"):
        await vendor(anthropic).complete(START, TOOLS)


def test_openais_events_fit_the_types_of_its_own_library():
    events = [json.loads(piece.partition("data: ")[2]) for piece in openai().pieces]
    assert TypeAdapter(list[ResponseStreamEvent]).validate_python(events)[-1].response.status == "completed"


FAILURES = {
    anthropic: sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, named=True),
    openai: sse({"type": "error", "code": "server_error", "message": "Overloaded", "sequence_number": 3}, named=True),
    gemini: sse({"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}),
    ollama: Answer(['{"error": "Overloaded"}\n']),
}


@pytest.mark.parametrize("speak", VENDORS)
async def test_each_vendors_error_inside_a_stream_is_named_and_retried(vendor, wire, speak):
    wire.answers = [Answer(speak().pieces[:3] + FAILURES[speak].pieces)]
    *events, reply = [item async for item in vendor(speak).stream(Request(START, TOOLS))]
    (wait,) = [event for event in events if isinstance(event, Waiting | Notice)]
    assert wait.reason.endswith(" Overloaded.")
    assert "Exception" not in wait.reason
    assert (reply.reasoning, len(wire.requests)) == ("Let me look.", 2)


async def test_words_before_a_call_that_gemini_could_not_form_do_not_end_the_task(vendor, wire):
    wire.answers = [gemini("MALFORMED_FUNCTION_CALL")]
    assert len((await vendor(gemini).complete(START, TOOLS)).tool_calls) == 1


@pytest.mark.parametrize(
    ("page", "configured", "window"),
    [
        (shown("tools", window=8192), None, 8192),
        (shown("tools"), None, 32_768),
        (shown("tools", parameters="num_ctx    65536"), None, 65_536),
        (shown("tools"), 100_000, 100_000),
    ],
)
async def test_ollama_is_sent_the_window_that_compaction_reads(vendor, wire, page, configured, window):
    provider = vendor(ollama, context_window=configured, reasoning_effort="high")
    wire.pages["/api/show"] = page
    await provider.prepare()
    assert (provider.context_window, provider.takes_images) == (window, False)
    await provider.complete(START, TOOLS)
    assert wire.requests[0]["options"] == {"num_ctx": window}
    assert wire.requests[0]["truncate"] is False
    assert "think" not in wire.requests[0]


async def test_an_ollama_model_with_no_tool_calling_works_through_its_prompt(vendor, wire):
    provider, wire.pages["/api/show"] = vendor(ollama), shown()
    wire.answers = [ollama({"content": '<tool_call>{"name": "read", "arguments": {"path": "a"}}</tool_call>'})]
    await provider.complete([*await one_step(provider), UserMessage("Go on.")], TOOLS)
    system, _, call, result = (message["content"] for message in wire.requests[1]["messages"])
    assert "tools" not in wire.requests[1]
    assert system.startswith("Be brief.")
    assert '"name":"read"' in system
    assert call.startswith("<tool_call>")
    assert result.startswith("<tool_response>\nA PNG.")
