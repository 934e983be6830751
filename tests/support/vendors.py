"""One reply in the format of each vendor: thinking, words and a call."""

import json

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
    said = [{"type": "output_text", "text": "Reading.", "annotations": []}]
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": said}
    message["phase"] = "commentary"
    words = {"item_id": "msg_1", "output_index": 1, "content_index": 0, "delta": "Reading.", "logprobs": []}
    events = [
        ("created", {"response": response | {"status": "in_progress"}}),
        ("output_item.added", {"item": {"type": "reasoning", "id": "rs_1", "summary": []}}),
        ("reasoning_summary_text.delta", {"item_id": "rs_1", "summary_index": 0, "delta": "Let me look."}),
        ("output_item.done", {"item": thought}),
        ("output_text.delta", words),
        ("output_item.done", {"output_index": 1, "item": message}),
        ("output_item.added", {"output_index": 2, "item": call | {"arguments": ""}}),
        ("function_call_arguments.delta", {"item_id": "fc_1", "output_index": 2, "delta": call["arguments"]}),
        ("output_item.done", {"output_index": 2, "item": call}),
        (
            "completed",
            {"response": response | {"status": "completed", "output": [thought, message, call], "usage": usage}},
        ),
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


async def one_step(provider):
    """The history after a call whose result has an image."""
    reply = await provider.complete(START, TOOLS)
    return [*START, reply, ToolMessage(reply.tool_calls[0].id, "read", "A PNG.", images=(Image("image/png", PIXEL),))]
