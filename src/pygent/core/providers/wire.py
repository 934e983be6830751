"""Messages to and from OpenAI's chat format, which both transports speak."""

import json

from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Json, Message, SystemMessage, ToolCall, ToolMessage, UserMessage


def to_openai(message: Message) -> Json:
    """A message as OpenAI's API takes it."""
    wire: Json = {"role": message.role, "content": message.text}
    if isinstance(message, ToolMessage):
        wire["tool_call_id"] = message.call_id
    elif isinstance(message, AssistantMessage) and message.tool_calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return wire


def from_openai(wire: Json) -> Message:
    """A message from OpenAI's format."""
    text = wire.get("content") or ""
    match wire.get("role"):
        case "system" | "developer":
            return SystemMessage(text)
        case "user":
            return UserMessage(text)
        case "tool":
            return ToolMessage(wire["tool_call_id"], wire.get("name", ""), text)
        case "assistant":
            calls = wire.get("tool_calls") or []
            return AssistantMessage(
                text, tuple(read_call(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in calls)
            )
        case role:
            raise UsageError(f'Unknown role "{role}". A message is from the system, user, assistant or tool.')


def read_call(call_id: str, name: str, arguments: str) -> ToolCall:
    """A call from its argument text. If that is not a JSON object, the call says so in its `fault`."""
    try:
        parsed = json.loads(arguments.strip() or "{}")
    except ValueError as error:
        return ToolCall(call_id, name, fault=f"The arguments are not valid JSON ({error}). Make the call again.")
    if not isinstance(parsed, dict):
        return ToolCall(call_id, name, fault="The arguments must be a JSON object. Make the call again.")
    return ToolCall(call_id, name, parsed)
