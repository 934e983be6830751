"""Anthropic, OpenAI, Gemini and Ollama, each against its own format, directly and through litellm."""

import json
from dataclasses import replace

import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from pygent.core.providers import ProviderError, Request
from pygent.core.providers.switching import Fallbacks
from pygent.errors import ContextOverflowError
from pygent.events import Notice, Waiting
from pygent.messages import ToolMessage, UserMessage
from pygent.testing import ScriptedProvider
from tests.support.vendors import (
    PIXEL,
    SIGNATURE,
    START,
    TOOLS,
    VENDORS,
    anthropic,
    gemini,
    ollama,
    one_step,
    openai,
    shown,
)
from tests.support.wire_server import QUICK, Answer, refusal, sse, whole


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
    assert wire.requests[0]["shift"] is False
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


@pytest.mark.parametrize(
    ("speak", "unfinished"),
    [
        (anthropic, anthropic(stop="pause_turn")),
        (anthropic, anthropic(stop="model_context_window_exceeded")),
        (anthropic, anthropic(stop="something_new")),
        (gemini, gemini("UNEXPECTED_TOOL_CALL")),
        (gemini, gemini("SOMETHING_NEW")),
    ],
)
async def test_a_reply_with_an_unusual_finish_is_never_taken_as_whole(vendor, wire, speak, unfinished):
    wire.answers = [unfinished]
    reply = await vendor(speak).complete(START, TOOLS)
    assert (len(wire.requests), len(reply.tool_calls)) == (2, 1)


async def test_a_reply_that_fills_the_context_window_after_a_long_prompt_asks_for_compaction(vendor, wire):
    full = anthropic(stop="model_context_window_exceeded")
    wire.answers = [Answer([text.replace('"input_tokens": 100,', '"input_tokens": 190000,') for text in full.pieces])]
    with pytest.raises(ContextOverflowError):
        await vendor(anthropic).complete(START, TOOLS)


async def test_pings_alone_keep_a_reply_alive(vendor, wire):
    slow = anthropic()
    slow.pieces[4:4] = [0.3, 'event: ping\ndata: {"type": "ping"}\n\n', 0.3, ": comment\n\n"] * 3
    wire.answers = [slow]
    reply = await vendor(anthropic, patience=replace(QUICK, idle_timeout=1)).complete(START, TOOLS)
    assert (reply.text, len(wire.requests)) == ("Reading.", 1)


@pytest.mark.parametrize(
    ("speak", "status", "kind", "message", "words"),
    [
        (anthropic, 400, "invalid_request_error", "You have reached your specified API usage limits.", "spend limit"),
        (anthropic, 429, "enforced_spend_limit_reached", "No more this month.", "spend limit"),
        (openai, 429, "insufficient_quota", "You exceeded your current quota.", "out of credit"),
        (openai, 429, "rate_limit_exceeded", "Request too large for gpt on tokens per min.", "larger than"),
        (gemini, 429, "RESOURCE_EXHAUSTED", "Quota exceeded for metric: requests, limit: 0", "does not include"),
    ],
)
async def test_a_limit_that_waiting_cannot_lift_gets_one_try_and_then_the_fallback(
    vendor, wire, speak, status, kind, message, words
):
    wire.answers = [error(speak, status, kind, message)]
    provider = Fallbacks(vendor(speak), ScriptedProvider("From the fallback."))
    *events, reply = [item async for item in provider.stream(Request(START, TOOLS))]
    assert (len(wire.requests), reply.text) == (1, "From the fallback.")
    assert words in next(event.text for event in events if isinstance(event, Notice))


@pytest.mark.parametrize(
    ("speak", "effort", "expected"),
    [
        (anthropic, None, '"thinking": {"type": "adaptive", "display": "summarized"}'),
        (anthropic, "none", '"output_config": {"effort": "low"}'),
        (anthropic, "max", '"output_config": {"effort": "max"}'),
        (openai, None, '"summary": "auto"'),
        (openai, "minimal", '"effort": "low"'),
        (gemini, None, '"includethoughts": true'),
        (gemini, "max", '"thinkinglevel": "high"'),
        (ollama, "max", '"think": true'),
        (ollama, "off", '"think": false'),
    ],
)
async def test_thinking_shows_by_default_and_effort_takes_the_nearest_level(vendor, wire, speak, effort, expected):
    await vendor(speak, reasoning_effort=effort).complete(START, TOOLS)
    assert expected in json.dumps(wire.requests[0]).lower()


async def test_openai_is_asked_to_store_nothing_and_to_leave_schemas_alone(vendor, wire):
    await vendor(openai).complete(START, TOOLS)
    assert (wire.requests[0]["store"], wire.requests[0]["tools"][0]["strict"]) == (False, False)


async def test_openais_cache_writes_are_priced_as_such(vendor, wire):
    wire.answers = [Answer([text.replace('write_tokens": 0', 'write_tokens": 150') for text in openai().pieces])]
    usage = (await vendor(openai).complete(START, TOOLS)).usage
    assert usage.cost == pytest.approx(50 * 2e-6 + 800 * 1e-7 + 150 * 2.5e-6 + 50 * 1e-5)


async def test_a_model_that_a_proxy_serves_only_through_responses_is_called_there(vendor, wire):
    wire.answers = [refusal(400, "Function tools with reasoning_effort are not supported. Use /v1/responses instead.")]
    provider = vendor(openai, model="openai/gpt-6.2-sol")
    await provider.complete(await one_step(provider), TOOLS)
    assert wire.paths[-2:] == ["/responses", "/responses"]


@pytest.mark.parametrize(
    ("speak", "transport"), [(anthropic, "direct"), (anthropic, "litellm"), (openai, "direct"), (gemini, "direct")]
)
async def test_a_signature_that_the_server_refuses_is_left_out_and_later_ones_are_kept(vendor, wire, speak):
    complaints = {
        anthropic: "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
        openai: "The encrypted content for item rs_1 could not be verified.",
        gemini: "Corrupted thought signature.",
    }
    provider = vendor(speak)
    history = await one_step(provider)
    renewed = Answer([text.replace(SIGNATURE, "bmV3ZXI=") for text in speak().pieces])
    wire.answers = [error(speak, 400, "invalid_request_error", complaints[speak]), renewed]
    history.append(reply := await provider.complete(history, TOOLS))
    await provider.complete([*history, ToolMessage(reply.tool_calls[0].id, "read", "text")], TOOLS)
    sent = json.dumps(wire.requests[-1])
    assert (SIGNATURE in sent, "bmV3ZXI=" in sent) == (False, True)
