"""Tool calls as plain text: parsing those that a model writes out, and prompting a model that has no tool support."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from pygent.core.providers.base import Request
from pygent.core.providers.wire import read_call
from pygent.messages import AssistantMessage, Json, Message, SystemMessage, ToolCall, ToolMessage, UserMessage

OPEN = "<tool_call>"
CLOSE = "</tool_call>"
INSTRUCTIONS = f"""To call a tool, end your reply with this, and wait for the <tool_response>:
{OPEN}{{"name": "TOOL", "arguments": {{"ARGUMENT": "VALUE"}}}}{CLOSE}
The tools:"""
_EXAMPLE = re.compile(
    r"\b(for (example|instance)|an example|example:|e\.g\.|like this|(would|could) (write|look))", re.I
)
_BETWEEN = re.compile(rf'{CLOSE}\s*{OPEN}(?=[\s\[]*{{\s*"\w|\s*<function=)')  # Never inside a JSON string.
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


def tools_in_prompt(request: Request) -> Request:
    """Return the request with its tools, calls and results as text, in alternating user and assistant messages."""
    messages: list[Message] = []
    for message in request.messages:
        if isinstance(message, AssistantMessage):
            calls = (json.dumps({"name": call.name, "arguments": call.arguments}) for call in message.tool_calls)
            message = AssistantMessage("\n".join([message.text, *(OPEN + call + CLOSE for call in calls)]).strip())
        elif isinstance(message, ToolMessage):
            message = UserMessage(f"<tool_response>\n{message.text}\n</tool_response>", message.images)
        if messages and isinstance(message, UserMessage) and isinstance(last := messages[-1], UserMessage):
            messages[-1] = UserMessage(f"{last.text}\n\n{message.text}", last.images + message.images)
        else:
            messages.append(message)
    if request.tools:
        system = messages.pop(0).text if messages and isinstance(messages[0], SystemMessage) else ""
        specs = "\n".join(json.dumps(tool["function"], separators=(",", ":")) for tool in request.tools)
        messages.insert(0, SystemMessage(f"{system}\n\n{INSTRUCTIONS}\n{specs}".lstrip()))
    return replace(request, messages=messages, tools=())


def read_text_calls(text: str, tools: Sequence[Json]) -> tuple[str, list[ToolCall]]:
    """Split a reply into its text and the tool calls that it writes out, which have no ids yet.

    Tags count if they end the reply, and bare JSON counts if it is the whole reply and names a tool. Anything that is
    quoted, introduced as an example or followed by more text is only a mention of a call.
    """
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in tools}
    whole = found[1].strip() if (found := _FENCED.fullmatch(text.strip())) else text.strip()
    bare = _from_json(whole.removeprefix("[TOOL_CALLS]").removeprefix("<|python_tag|>"))
    if bare and all(call.name in schemas for call in bare):
        return "", bare
    if OPEN not in whole:  # Qwen's models sometimes leave it out.
        whole = re.sub(r"(?m)^(?=<function=)", OPEN, whole, count=1)
    words, opened, rest = whole.partition(OPEN)
    if not opened or words.count("`") % 2 or _EXAMPLE.search(words.rstrip().rpartition("\n")[2]):
        return text, []
    calls = []
    for block in _BETWEEN.split(rest.removesuffix(CLOSE)):
        read = _from_json(block) or _from_xml(block.strip(), schemas)
        if not read and CLOSE not in block and (named := re.match(r'[\s\[]*\{\s*"name":\s*"([\w.-]+)"', block)):
            fault = "The call is not valid JSON with a name and arguments, or was cut short. Make it again."
            read = [ToolCall("", named[1], fault=fault)]
        if not read:
            return text, []
        calls += read
    return words.rstrip(), calls


def _from_json(text: str) -> list[ToolCall]:
    try:
        parsed = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return []
    calls = []
    for item in parsed if isinstance(parsed, list) else [parsed]:
        call = item.get("function", item) if isinstance(item, dict) else None
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            return []
        if call.keys() - {"name", "arguments", "parameters", "id", "type"}:
            return []
        calls.append(read_call("", call["name"], json.dumps(call.get("arguments", call.get("parameters")))))
    return calls


def _from_xml(text: str, schemas: dict[str, Json]) -> list[ToolCall]:
    """Qwen's coder models write `<function=NAME><parameter=KEY>VALUE</parameter></function>`."""
    if CLOSE in text or not (function := re.fullmatch(r"<function=([\w.-]+)>(.*)</function>", text, re.DOTALL)):
        return []
    properties = schemas.get(function[1], {}).get("properties", {})
    arguments = {}
    for key, value in re.findall(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", function[2], re.DOTALL):
        try:
            arguments[key] = value if properties.get(key, {}).get("type") == "string" else json.loads(value)
        except ValueError:
            arguments[key] = value
    return [ToolCall("", function[1], arguments)]
