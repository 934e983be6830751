"""Puts a stream's chunks together into one reply, however loosely the server keeps to the format."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pygent.core.providers import failures
from pygent.core.providers.catalog import Facts
from pygent.core.providers.text_calls import read_text_calls
from pygent.core.providers.wire import read_call
from pygent.errors import ProviderError
from pygent.events import Event, ReasoningDelta, TextDelta
from pygent.messages import AssistantMessage, Json, ToolCall, Usage

CUT = "The reply reached its token limit inside this call, so it did not run. Do the work in smaller calls."
_LONGEST_ID = 40  # OpenAI's limit, which a history must meet if the model is switched.


@dataclass
class _Draft:
    """A call that is still arriving. `signed` holds the fields that must go back with it."""

    index: int | None
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    signed: Json = field(default_factory=dict)
    maybe_echo: bool = False

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and not read_call("", "", self.arguments).fault


class Assembler:
    """Takes the chunks of either transport, in OpenAI's format.

    Attributes:
        finish: Why the model stopped; empty until it has.
    """

    def __init__(self, model: str, facts: Facts) -> None:
        self.finish = ""
        self._model, self._facts = model, facts
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._drafts: list[_Draft] = []
        self._signed: dict[str, list[Json]] = {}
        self._thought_from = 0
        self._counts: Json = {}

    @property
    def begun(self) -> bool:
        """Whether the first token has come."""
        return bool(self._text or self._reasoning or self._drafts)

    @property
    def usage(self) -> Usage:
        """What the request consumed. If the server did not count, the cost is unknown."""
        counts, details = self._counts, self._counts.get("prompt_tokens_details") or {}
        sent, received = counts.get("prompt_tokens") or 0, counts.get("completion_tokens") or 0
        cached = details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0
        cost = self._facts.cost(sent, received, cached, counts.get("cache_creation_input_tokens") or 0)
        return Usage(sent, received, cached, cost if sent else None)

    def feed(self, chunk: Json) -> Iterator[Event]:
        """Take one chunk, and yield what can be shown of it."""
        self._counts = chunk.get("usage") or self._counts
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or choice.get("message") or {}
            if "MALFORMED" in (choice.get("provider_specific_fields") or {}).get("native_finish_reason", ""):
                raise failures.OutageError(f"{self._model} wrote a call that its server could not read.", retries=3)
            self.finish = choice.get("finish_reason") or self.finish
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                self._reasoning.append(thought)
                yield ReasoningDelta(thought)
            if text := delta.get("content") or delta.get("refusal"):
                self._text.append(text)
                yield TextDelta(text)
            self._take_signatures(delta)
            for part in delta.get("tool_calls") or []:
                self._take_call(part)

    def reply(self, tools: Sequence[Json], used_ids: set[str]) -> AssistantMessage:
        """The whole reply, each call with an id that is not yet in `used_ids`.

        Raises:
            ProviderError: The stream stopped short of a reply, or held none.
        """
        if self.finish in ("", "error"):
            raise failures.broke_off(self._model)
        if self.finish == "content_filter":  # Whatever came before it is half a reply.
            raise ProviderError(f"The content filter of {self._model} blocked the reply. Reword the request.")
        text, reasoning = _join(self._text), _join(self._reasoning)
        if thought := re.match(r"\s*<think>(.*?)(?:</think>\s*|\Z)", text, re.DOTALL):
            text, reasoning = text[thought.end() :], reasoning + thought[1].strip()
        drafts = [draft for draft in self._drafts if draft.pieces or not draft.maybe_echo]
        calls = [read_call(draft.id, draft.name, _join(draft.pieces)) for draft in drafts]
        if drafts and self.finish == "length" and not drafts[-1].whole:
            calls[-1] = ToolCall(calls[-1].id, calls[-1].name, fault=CUT)
        if tools and not calls:
            text, calls = read_text_calls(text, tools)
        if not (calls or text.strip()):
            raise self._nothing_said()
        calls = [_named(call, used_ids) for call in calls]
        signed_calls = {call.id: draft.signed for call, draft in zip(calls, drafts, strict=False) if draft.signed}
        signed = {key: data for key, data in (("message", self._signed), ("calls", signed_calls)) if data}
        return AssistantMessage(text, tuple(calls), reasoning, self._model, self.usage, signed)

    def _nothing_said(self) -> ProviderError:
        if self.finish == "length":
            return ProviderError(f"{self._model} used up its reply before it said anything. Raise llm.max_tokens.")
        return failures.OutageError(f"{self._model} gave an empty reply.", retries=3)

    def _take_signatures(self, delta: Json) -> None:
        for block in delta.get("thinking_blocks") or []:  # Anthropic's: pieces of text, and then their signature.
            if block.get("signature"):
                block = {**block, "thinking": "".join(self._reasoning[self._thought_from :])}
                self._thought_from = len(self._reasoning)
            if block.get("signature") or block.get("data"):
                self._signed.setdefault("thinking_blocks", []).append(block)
        for key in ("reasoning_items", "reasoning_details"):  # OpenAI's and OpenRouter's.
            for item in delta.get(key) or []:
                kept = self._signed.setdefault(key, [])
                if kept and item.get("type") == kept[-1].get("type") == "reasoning.text":
                    text = (kept[-1].get("text") or "") + (item.get("text") or "")
                    kept[-1] |= {name: value for name, value in item.items() if value} | {"text": text}
                elif item not in kept:
                    kept.append(item)

    def _take_call(self, part: Json) -> None:
        """Add a piece to its call. No one of index, id and name can be trusted to tell where the next call begins."""
        function, index = part.get("function") or {}, part.get("index")
        name, arguments = function.get("name") or "", function.get("arguments")
        call_id = str(part.get("id") or "").partition("__thought__")[0]  # litellm appends Gemini's signature.
        peers = [draft for draft in reversed(self._drafts) if index in (None, draft.index)]
        draft = next((peer for peer in peers if call_id and peer.id == call_id), peers[0] if peers else None)
        if draft is None and not name and not call_id and self._drafts:
            draft = self._drafts[-1]
        if draft is None or (name and draft.name and (name != draft.name or call_id not in ("", draft.id))):
            self._drafts.append(draft := _Draft(index, call_id))
        elif name and draft.name and draft.whole:  # The same tool again, or a server that repeats the name each time.
            self._drafts.append(draft := _Draft(index, call_id, maybe_echo=True))
        draft.id, draft.name = draft.id or call_id, draft.name or name
        if arguments:
            draft.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        draft.signed |= {key: part[key] for key in ("provider_specific_fields", "extra_content") if part.get(key)}


def _named(call: ToolCall, used_ids: set[str]) -> ToolCall:
    """The call with an id of its own, and a name that every provider will take back."""
    usable = 0 < len(call.id) <= _LONGEST_ID and call.id not in used_ids
    call_id = call.id if usable else f"call_{secrets.token_hex(6)}"
    used_ids.add(call_id)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name.strip().removeprefix("functions."))[:64]
    return replace(call, id=call_id, name=name or "unnamed")


def _join(pieces: list[str]) -> str:
    """Join pieces of text, also where a server cut between the two halves of an emoji."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
