"""The conversation as typed data."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Self

__all__ = [
    "AssistantMessage",
    "Image",
    "Message",
    "SystemMessage",
    "ToolCall",
    "ToolMessage",
    "Usage",
    "UserMessage",
]

Json = dict[str, Any]


class ToolRisk(StrEnum):
    """How much harm a call could do: LOW only reads, MEDIUM changes the project's files, HIGH could do anything."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


@dataclass(frozen=True)
class Usage:
    """The tokens and cost of one or more requests.

    Attributes:
        input_tokens: All tokens sent, cached ones included.
        output_tokens: All tokens received.
        cached_tokens: The part of the input that the provider's cache served.
        cost: In US dollars, or None if a price is unknown.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    def __str__(self) -> str:
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        return f"{self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out · {self.cost_text}"

    @property
    def cost_text(self) -> str:
        """The cost as it is shown."""
        return "cost unknown" if self.cost is None else f"${self.cost:.{4 if 0 < self.cost < 0.1 else 2}f}"


@dataclass(frozen=True)
class Image:
    """An image, with its bytes in base64."""

    media_type: str
    data: str


@dataclass(frozen=True)
class ToolCall:
    """The model's request to run a tool.

    Attributes:
        id: Ties the call to its result.
        name: The tool.
        arguments: Always an object, so that the history stays valid whatever the model wrote.
        fault: Why the arguments could not be read, if they could not. Such a call never runs.
    """

    id: str
    name: str
    arguments: Json = field(default_factory=dict)
    fault: str = ""


@dataclass(frozen=True)
class SystemMessage:
    """The system prompt."""

    text: str
    role: Literal["system"] = "system"


@dataclass(frozen=True)
class UserMessage:
    """A message from the user or, if `automatic`, one that pygent sends in the user role.

    A `lasting` message holds instructions. Like the user's own messages, it is kept when the history is summarised.
    """

    text: str
    images: tuple[Image, ...] = ()
    automatic: bool = False
    lasting: bool = False
    role: Literal["user"] = "user"


@dataclass(frozen=True)
class AssistantMessage:
    """One complete reply from the model.

    Attributes:
        provider_data: The reply's blocks as the API sent them, signatures included. Only `model` gets them back.
        truncated: Whether the reply was cut off at its token limit.
    """

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    model: str = ""
    usage: Usage = Usage()
    provider_data: Json = field(default_factory=dict)
    role: Literal["assistant"] = "assistant"
    truncated: bool = False


@dataclass(frozen=True)
class ToolMessage:
    """The result of one call. The model gets `text` and `images`; the other fields are for display."""

    call_id: str
    name: str
    text: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    risk: ToolRisk = ToolRisk.LOW
    refused: bool = False
    seconds: float = 0.0
    diff: str = ""
    role: Literal["tool"] = "tool"


Message = SystemMessage | UserMessage | AssistantMessage | ToolMessage

_ATTACHMENT_START = re.compile(r'\n\n<attached path=("(?:[^"\\\n]|\\.)*")>\n')
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that is safe to print in a terminal: control and bidirectional characters are escaped."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def as_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text, with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def fenced(text: str, language: str = "") -> str:
    """Text as a Markdown code block, which no run of backticks in it can close."""
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def attachment_section(name: str, content: str) -> str:
    """One attachment, as it is appended to a user's message."""
    return f"\n\n<attached path={json.dumps(name, ensure_ascii=False)}>\n{content}\n</attached>"


def split_attachments(text: str) -> tuple[str, list[str]]:
    """Split a message into the user's own text and the names of its attachments."""
    words, *rest = _ATTACHMENT_START.split(text) if text.endswith("\n</attached>") else [text]
    return words, [name[1:-1] for name in rest[::2]]


def some_of(names: Sequence[str], most: int) -> str:
    """Join the first names, and say how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(names[:most]) + more).encode(errors="backslashreplace").decode()
