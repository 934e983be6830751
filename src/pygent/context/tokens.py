"""Estimates sizes in tokens, with no tokenizer: four bytes of JSON make a token."""

import json

from pygent.messages import AssistantMessage, Message, SystemMessage

ENVELOPE = 16  # The role, ids and punctuation around a message or a call.
IMAGE = 1500


def count(value: object) -> int:
    """Estimate the tokens in some text or JSON data."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // 4


def size(message: Message) -> int:
    """Estimate the tokens that one message takes in a request."""
    tokens = ENVELOPE + count(message.text)
    if isinstance(message, AssistantMessage):
        tokens += count(message.reasoning) if message.tool_calls else 0  # Reasoning is sent back with tool calls.
        return tokens + sum(2 * ENVELOPE + count(json.dumps(call.arguments)) for call in message.tool_calls)
    return tokens if isinstance(message, SystemMessage) else tokens + IMAGE * len(message.images)


def clip(text: str, tokens: int) -> str:
    """Shorten a text to about this many tokens, keeping its start and end."""
    if (whole := count(text)) <= tokens:
        return text
    half = max(len(text) * tokens // whole // 2, 1)
    return f"{text[:half]}\n[…]\n{text[-half:]}"
