"""Encodes a conversation for an API, reusing what the previous request already encoded.

Each reply is stored with two facts about the request that produced it, under these keys of its `provider_data`:

- `tools`: how many tools were loaded. Tools that were loaded later are declared by a message at the same place in
  every request, so the start of the prompt never changes and stays cached.
- `prefix`: a digest of everything before the reply. Claude refuses thinking whose prefix has changed, as it has
  after compaction, so such thinking is left out.
"""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pygent.core.providers.apis.base import ModelProfile
from pygent.core.providers.base import Request
from pygent.core.providers.compat import fingerprint
from pygent.messages import AssistantMessage, Json, Message, SystemMessage, ToolMessage, UserMessage

NO_IMAGES = "[An image is left out here, because this model cannot see images.]"
EMPTY = "(empty)"  # Several APIs refuse a message with no text.

Input = UserMessage | ToolMessage
_Source = AssistantMessage | tuple[Input, ...] | list[Json]  # A reply, the messages between two replies, or new tools.


@dataclass(frozen=True)
class Segment:
    """One part of the history. `data` is its JSON items, joined by commas; `digest` covers all up to its end."""

    source: _Source
    data: bytes
    digest: str


@dataclass(frozen=True)
class EncodedHistory:
    """A request's conversation.

    Attributes:
        system: The system prompt.
        tools: The tools to declare at the start, in OpenAI's format.
        provider_data: What to store with the reply.
    """

    system: str
    tools: Sequence[Json]
    segments: list[Segment]
    provider_data: Json


class HistoryEncoder(ABC):
    """Turns messages into one API's items. Subclasses say how."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._start: object = None
        self._start_digest = ""
        self._segments: list[Segment] = []

    @abstractmethod
    def encode_inputs(self, messages: Sequence[Input], profile: ModelProfile) -> list[Json]:
        """Encode all that comes between two replies: tool results first, and then user messages."""

    @abstractmethod
    def encode_reply(self, reply: AssistantMessage, profile: ModelProfile, *, with_thinking: bool) -> list[Json]:
        """Encode a reply. Unless `with_thinking`, send only its text and calls, with no signatures."""

    def encode_added_tools(self, tools: Sequence[Json], profile: ModelProfile) -> list[Json]:
        """Encode a message that adds tools. It is needed only if `can_add_tools` is true."""
        raise NotImplementedError

    def can_add_tools(self, profile: ModelProfile) -> bool:
        """Whether a message can add tools."""
        return False

    def binds_thinking(self, profile: ModelProfile) -> bool:
        """Whether the model refuses thinking whose prefix has changed."""
        return "claude" in self.model and profile.info.adaptive_thinking

    def encode(self, request: Request, profile: ModelProfile) -> EncodedHistory:
        """Encode a request's conversation."""
        system = "\n\n".join(message.text for message in request.messages if isinstance(message, SystemMessage))
        first_tools = request.tools[: self._first_tool_count(request, profile)]
        if self._start != (system, first_tools, profile):
            self._start = (system, first_tools, profile)
            self._start_digest = _digest("", dump([system, first_tools]))
            self._segments = []

        segments: list[Segment] = []
        digest = self._start_digest
        cached = iter(self._segments)
        for source in self._sources(request, len(first_tools)):
            segment = next(cached, None)
            if segment is None or not (segment.source is source or segment.source == source):
                data = dump(self._encode(source, digest, profile))[1:-1]
                segment = Segment(source, data, _digest(digest, data))
                cached = iter(())  # What follows has another prefix now.
            segments.append(segment)
            digest = segment.digest
        self._segments = segments
        stored: Json = {"tools": len(request.tools)} if self.can_add_tools(profile) else {}
        if self.binds_thinking(profile):
            stored["prefix"] = digest
        return EncodedHistory(system, first_tools, segments, stored)

    def _first_tool_count(self, request: Request, profile: ModelProfile) -> int:
        counts = (self._tool_count(message) for message in request.messages) if self.can_add_tools(profile) else ()
        return next(filter(None, counts), len(request.tools))

    def _tool_count(self, message: Message) -> int:
        if not (isinstance(message, AssistantMessage) and message.model == self.model):
            return 0
        count = message.provider_data.get("tools")
        return count if isinstance(count, int) and count > 0 else 0

    def _sources(self, request: Request, declared: int) -> Iterator[_Source]:
        inputs: list[Input] = []
        for message in request.messages:
            if isinstance(message, AssistantMessage):
                if inputs:
                    yield tuple(inputs)
                    inputs = []
                if declared < len(request.tools) and (added := request.tools[declared : self._tool_count(message)]):
                    declared += len(added)
                    yield list(added)
                yield message
            elif not isinstance(message, SystemMessage):
                inputs.append(message)
        if inputs:
            yield tuple(inputs)
        if declared < len(request.tools):
            yield list(request.tools[declared:])

    def _encode(self, source: _Source, prefix: str, profile: ModelProfile) -> list[Json]:
        if isinstance(source, list):
            return self.encode_added_tools(source, profile)
        if isinstance(source, tuple):
            return self.encode_inputs(source if profile.compat.images else list(map(_without_images, source)), profile)
        is_outdated = self.binds_thinking(profile) and source.provider_data.get("prefix", prefix) != prefix
        is_refused = bool(profile.compat.refused_thinking) and fingerprint(source) in profile.compat.refused_thinking
        with_thinking = source.model == self.model and not is_outdated and not is_refused
        return self.encode_reply(source, profile, with_thinking=with_thinking)


def stored_blocks(reply: AssistantMessage, api: str) -> list[Json] | None:
    """A reply's blocks as they were received, if that was through this API."""
    return reply.provider_data.get("blocks") if reply.provider_data.get("api") == api else None


def chat_fields(reply: AssistantMessage) -> Json:
    """The signed fields of a reply that came through chat completions or litellm, as all did in pygent 0.1."""
    fields: Json = reply.provider_data.get("message", {})
    return fields


def portable_id(call_id: str) -> str:
    """A call's id in the characters that every API accepts. Another model may have made it."""
    return call_id if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call_id) else _digest("", dump(call_id))


def dump(value: object) -> bytes:
    """JSON for a request."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _digest(previous: str, data: bytes) -> str:
    return hashlib.sha256(previous.encode() + data).hexdigest()[:24]


def _without_images(message: Input) -> Input:
    return replace(message, text=f"{message.text}\n{NO_IMAGES}", images=()) if message.images else message
