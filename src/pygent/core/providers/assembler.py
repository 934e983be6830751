"""Puts a stream's chunks together into one reply."""

import secrets
from collections.abc import Iterator

from pygent.core.providers.wire import read_call
from pygent.errors import ProviderError
from pygent.events import Event, ReasoningDelta, TextDelta
from pygent.messages import AssistantMessage, Json, Usage


class Assembler:
    """Takes the chunks of either transport, in OpenAI's format."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[int, dict[str, str]] = {}
        self._usage = Usage(cost=None)
        self._finished = False

    def feed(self, chunk: Json) -> Iterator[Event]:
        """Take one chunk, and yield what can be shown of it."""
        if usage := chunk.get("usage"):
            self._usage = Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0, cost=None)
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            self._finished |= bool(choice.get("finish_reason"))
            if thought := delta.get("reasoning_content"):
                self._reasoning.append(thought)
                yield ReasoningDelta(thought)
            if text := delta.get("content"):
                self._text.append(text)
                yield TextDelta(text)
            for part in delta.get("tool_calls") or []:
                call = self._calls.setdefault(part.get("index") or 0, {"id": "", "name": "", "arguments": ""})
                function = part.get("function") or {}
                call["id"] = part.get("id") or call["id"] or f"call_{secrets.token_hex(6)}"
                call["name"] = function.get("name") or call["name"]
                call["arguments"] += function.get("arguments") or ""

    def reply(self) -> AssistantMessage:
        """The whole reply, or a `ProviderError` if the stream stopped short of it."""
        if not self._finished:
            raise ProviderError(f"The reply from {self._model} broke off. Try again.")
        calls = tuple(read_call(call["id"], call["name"], call["arguments"]) for call in self._calls.values())
        return AssistantMessage("".join(self._text), calls, "".join(self._reasoning), self._model, self._usage)
