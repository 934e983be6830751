"""Guided steps for small models: the server's structured output holds each reply to one valid call.

Finishing is a call too. The stored conversation has ordinary calls and results, so any model can continue it.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from pygent.core.providers.base import Request
from pygent.core.providers.replies import PartialReply, PartialToolCall, join_pieces
from pygent.messages import AssistantMessage, Json, Message, SystemMessage, ToolCall, ToolMessage, ToolRisk, UserMessage

MAX_PARAMETERS = 5e9  # Larger models make tool calls well enough by themselves.
MAX_THOUGHT = 300
MAX_REPEATS = 2
FINISH = "finish"
INSTRUCTIONS = """\
Each reply is one step, as JSON: a short "thought", a "tool" and its "arguments". You then get the result.
Files change only when you call a tool that changes them. When the task is done, call finish. Never repeat a step.
If you do not know which file holds something, search for it first. Never guess what a file says: read it.
To add to the end of a file, call edit_file with an empty old_string.
If the user only asks a question, change nothing, and give the answer with finish.
The tools:"""
_FINISH_TOOL = {
    "name": FINISH,
    "description": "End the task, with your answer or report for the user.",
    "parameters": {"properties": {"answer": {"type": "string"}}, "required": ["answer"]},
}
# Tools that organise the work, or that others can stand in for. Each is one more wrong turn for a small model.
_LEFT_OUT = (
    *("find_tools", "update_plan", "delegate", "remember", "ask_user"),
    *("git", "find_symbol", "background_output", "background_stop"),
)


def guided_request(request: Request, withheld: Collection[str]) -> Request:
    """Return the request with its tools, calls and results as text, and a schema for the one step that must follow."""
    tools = [tool["function"] for tool in request.tools if tool["function"]["name"] not in _LEFT_OUT] + [_FINISH_TOOL]
    system = [message.text for message in request.messages if isinstance(message, SystemMessage)]
    messages: list[Message] = [SystemMessage("\n".join([*system, "", INSTRUCTIONS, *map(_describe, tools)]))]
    for message in request.messages:
        if isinstance(message, AssistantMessage):
            messages.append(AssistantMessage("\n".join(_steps(message))))
        elif isinstance(message, UserMessage | ToolMessage):
            text = message.text
            if isinstance(message, ToolMessage):
                text = f"{message.name} {'succeeded' if message.ok else 'failed'}:\n{text}"
            last = messages.pop() if isinstance(messages[-1], UserMessage) else UserMessage("")
            assert isinstance(last, UserMessage)
            messages.append(UserMessage(f"{last.text}\n\n{text}".lstrip("\n"), last.images + message.images))
    offered = [tool for tool in tools if tool is _FINISH_TOOL or tool["name"] not in withheld]
    if len(withheld) >= MAX_REPEATS:
        offered = [_FINISH_TOOL]
    return replace(request, messages=messages, tools=(), response_schema={"anyOf": list(map(_step_schema, offered))})


def read_step(reply: PartialReply) -> None:
    """Turn a reply's JSON into text and a call. Anything else stays as it is, since a server may ignore the schema."""
    try:
        step = json.loads(join_pieces(reply.text), strict=False)
        name, arguments = step["tool"], step["arguments"]
        if name == FINISH:
            reply.text = [str(arguments["answer"]).strip() or str(step["thought"])]
        else:
            reply.text = [str(step.get("thought", ""))]
            reply.calls = [PartialToolCall.whole(None, str(name), arguments)]
    except (ValueError, LookupError, TypeError, RecursionError):
        pass


def is_repeat(call: ToolCall, messages: Sequence[Message]) -> bool:
    """Return whether the task has already had this call, with nothing since that could change its result."""
    task = takewhile(lambda message: not isinstance(message, UserMessage) or message.automatic, reversed(messages))
    has_changed = False
    results: dict[str, ToolMessage] = {}
    for message in task:
        if isinstance(message, ToolMessage):
            results[message.call_id] = message
        for earlier in message.tool_calls if isinstance(message, AssistantMessage) else ():
            result = results.get(earlier.id)
            if (earlier.name, earlier.arguments) == (call.name, call.arguments):
                return not has_changed or bool(result and result.diff)  # An edit is never made twice.
            has_changed |= bool(result and result.ok and result.risk is not ToolRisk.LOW)
    return False


def _steps(reply: AssistantMessage) -> list[str]:
    calls = [(reply.text, call.name, call.arguments) for call in reply.tool_calls]
    steps = calls or [("I am done.", FINISH, {"answer": reply.text})]
    return [
        json.dumps({"thought": thought, "tool": name, "arguments": arguments}, ensure_ascii=False)
        for thought, name, arguments in steps
    ]


def _required(tool: Json) -> Json:
    """Return the parameters that a tool needs. A small model fills in every optional one, mostly wrongly."""
    parameters = tool.get("parameters") or {}
    return {name: parameters.get("properties", {}).get(name, {}) for name in parameters.get("required", [])}


def _describe(tool: Json) -> str:
    summary = tool.get("description", "").partition(". ")[0].removesuffix(".")
    return f"- {tool['name']}({', '.join(_required(tool))}): {summary}."


def _step_schema(tool: Json) -> Json:
    thought = {"type": "string", "maxLength": MAX_THOUGHT}
    return _object({"thought": thought, "tool": {"const": tool["name"]}, "arguments": _object(_required(tool))})


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
