"""Writes the history as one model takes it, and encodes each message only once."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pygent.core.providers.wire import to_openai
from pygent.messages import AssistantMessage, Json, Message, ToolMessage, UserMessage

NO_IMAGES = "[An image is left out here, since this model cannot see images.]"


@dataclass(frozen=True)
class Dialect:
    """What one server takes.

    Attributes:
        tools: If false, the tools go in the prompt.
        reasoning: Which replies go back with their thinking: the model's own, all that made calls, or none.
        short_ids: Whether a call's id must be nine letters and digits, as Mistral has it.
        usage: Whether the server knows `stream_options`.
        reply_limit: Its name for `max_tokens`.
    """

    tools: bool = True
    images: bool = True
    reasoning: Literal["own", "all", "none"] = "own"
    short_ids: bool = False
    usage: bool = True
    reply_limit: str = "max_tokens"

    def mended(self, complaint: str) -> "Dialect":
        """The dialect without what a server complained of; the same one if that is nothing that can be left out."""
        said = complaint.lower()
        if "stream_options" in said:
            return replace(self, usage=False)
        if "max_completion_tokens" in said and "support" in said:
            return replace(self, reply_limit="max_completion_tokens")
        if "reasoning_content" in said and self.reasoning == "own":
            return replace(self, reasoning="all" if re.search("missing|passed back", said) else "none")
        if re.search(r"image|\bvision|multimodal", said):  # Also one bad image, which would fail every later request.
            return replace(self, images=False)
        if re.search(r"support (tool|function)|tool.(choice|use|call\w*)\W+(is not supp|requires)|tools param", said):
            return replace(self, tools=False)
        return self


class Encoder:
    """Turns messages into a JSON array.

    Attributes:
        call_ids: The id of every call that it has seen.
    """

    def __init__(self, model: str, dialect: Dialect) -> None:
        self.model, self.dialect = model, dialect
        self.call_ids: set[str] = set()
        # By identity, which is cheaper than a hash. Holding the message keeps its id from being used again.
        self._known: dict[int, tuple[Message, bytes, bytes]] = {}

    def encode(self, messages: Sequence[Message]) -> bytes:
        """The array. A tool message cannot hold images, so they follow the last result of their step."""
        if len(self._known) > 2 * len(messages) + 100:
            self._known.clear()
        pieces: list[bytes] = []
        held: list[bytes] = []
        for message in messages:
            _, piece, images = self._known.get(id(message)) or self._learn(message)
            if held and not isinstance(message, ToolMessage):
                pieces += held
                held = []
            pieces.append(piece)
            if images:
                held.append(images)
        return b"[%b]" % b",".join(pieces + held)

    def _learn(self, original: Message) -> tuple[Message, bytes, bytes]:
        message, images = original, b""
        if isinstance(message, UserMessage | ToolMessage) and message.images:
            if not self.dialect.images:
                message = replace(message, text=f"{message.text}\n{NO_IMAGES}", images=())
            elif isinstance(message, ToolMessage):
                images = _dump(to_openai(UserMessage(f"From the result of {message.name}:", message.images)))
                message = replace(message, images=())
        wire = to_openai(message)
        if not (wire["content"] or "tool_calls" in wire):
            wire["content"] = "(empty)"  # Several vendors refuse an empty message.
        if isinstance(message, ToolMessage):
            wire["tool_call_id"] = self._id(message.call_id)
        elif isinstance(message, AssistantMessage):
            self._add_thinking(message, wire)
            for call in wire.get("tool_calls", ()):
                self.call_ids.add(call["id"])
                call["id"] = self._id(call["id"])
        self._known[id(original)] = entry = (original, _dump(wire), images)
        return entry

    def _add_thinking(self, message: AssistantMessage, wire: Json) -> None:
        """Thinking and its signatures go back only to the model that wrote them: any other would refuse them."""
        if message.model == self.model:
            wire |= message.provider_data.get("message", {})
            for call in wire.get("tool_calls", ()):
                call |= message.provider_data.get("calls", {}).get(call["id"], {})
            if message.reasoning and message.tool_calls and self.dialect.reasoning != "none":
                wire["reasoning_content"] = message.reasoning
        if message.tool_calls and self.dialect.reasoning == "all":
            wire.setdefault("reasoning_content", " ")

    def _id(self, call_id: str) -> str:
        if self.dialect.short_ids and not (len(call_id) == 9 and call_id.isalnum()):
            return hashlib.sha256(call_id.encode()).hexdigest()[:9]
        return call_id


def _dump(wire: Json) -> bytes:
    return json.dumps(wire, ensure_ascii=False).encode(errors="replace")
