"""Converts messages to and from OpenAI's chat format."""

import json
import re

from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Image, Json, Message, SystemMessage, ToolCall, ToolMessage, UserMessage


def to_openai(message: Message) -> Json:
    """Convert a message to OpenAI's format. With images, its content is a list of parts."""
    wire: Json = {"role": message.role, "content": message.text}
    if isinstance(message, UserMessage | ToolMessage) and message.images:
        wire["content"] = [{"type": "text", "text": message.text}] if message.text else []
        for image in message.images:
            wire["content"].append({"type": "image_url", "image_url": {"url": data_url(image)}})
    if isinstance(message, ToolMessage):
        wire["tool_call_id"] = message.call_id
    elif isinstance(message, AssistantMessage) and message.tool_calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for call in message.tool_calls
        ]
    return wire


def data_url(image: Image) -> str:
    """An image as a `data:` URL."""
    return f"data:{image.media_type};base64,{image.data}"


def from_openai(wire: Json) -> Message:
    """A message from OpenAI's format.

    Raises:
        UsageError: It is not in that format, or it holds a part that is neither text nor an inline image.
    """
    try:
        text, images = _read_content(wire.get("content") or "")
        match wire["role"]:
            case "system" | "developer":
                return SystemMessage(text)
            case "user":
                return UserMessage(text, images)
            case "tool":
                return ToolMessage(wire["tool_call_id"], wire.get("name", ""), text, images=images)
            case "assistant":
                calls = [(call["id"], call["function"]) for call in wire.get("tool_calls") or []]
                read = (read_call(id_, call["name"], call.get("arguments") or "") for id_, call in calls)
                return AssistantMessage(text, tuple(read), wire.get("reasoning_content") or "")
            case role:
                raise UsageError(f'Unknown role "{role}". A message is from the system, user, assistant or tool.')
    except KeyError as error:
        raise UsageError(f"A message lacks {error}, which OpenAI's chat format requires.") from None
    except (TypeError, AttributeError):
        raise UsageError(f"This is not a message in OpenAI's chat format: {wire!r:.200}") from None


def _read_content(content: str | list[Json]) -> tuple[str, tuple[Image, ...]]:
    if isinstance(content, str):
        return content, ()
    texts = []
    images = []
    for part in content:
        if (kind := part["type"]) in ("text", "refusal"):
            texts.append(part[kind])
        elif kind != "image_url":
            raise UsageError(f'A content part of type "{kind}" cannot be used. Give text or image_url parts.')
        elif found := re.fullmatch(r"data:(image/[\w.+-]+);base64,(.+)", part[kind]["url"], re.DOTALL):
            images.append(Image(found[1], found[2]))
        else:
            raise UsageError("An image must be inline. Download it, and give it as data:image/png;base64,...")
    return "\n".join(texts), tuple(images)


def read_call(call_id: str, name: str, arguments: str) -> ToolCall:
    """Build a call from its argument text. If that is not a JSON object, the call's `fault` says so."""
    try:
        parsed = json.loads(arguments.strip() or "{}", strict=False, parse_constant=str)
        if isinstance(parsed, str):  # Some servers encode them twice.
            parsed = json.loads(parsed or "{}", strict=False, parse_constant=str)
    except (ValueError, RecursionError) as error:
        return ToolCall(call_id, name, fault=f"The arguments are not valid JSON ({error}). Make the call again.")
    if not isinstance(parsed, dict | None):
        return ToolCall(call_id, name, fault="The arguments must be a JSON object. Make the call again.")
    return ToolCall(call_id, name, parsed or {})
