"""Reads a stream of chat completions, however loosely the server keeps to the format."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from pygent.core.providers.apis.http import DONE
from pygent.core.providers.replies import PartialReply, PartialToolCall
from pygent.events import Event
from pygent.messages import Json


@dataclass(eq=False)
class _IndexedCall(PartialToolCall):
    """A call with the index that the server gave it."""

    index: int | None = None


class StreamAccumulator:
    """Adds each chunk that it is called with to a reply, and yields what can be shown of it."""

    def __init__(self, reply: PartialReply) -> None:
        self._reply = reply
        self._calls: list[_IndexedCall] = []
        self._thinking_start = 0
        self._has_thinking_parts = False

    def __call__(self, chunk: Json) -> Iterator[Event]:
        """Read one chunk."""
        reply = self._reply
        if chunk is DONE:  # Some servers end a whole reply with no finish reason.
            reply.finish_reason = reply.finish_reason or "stop"
        if usage := chunk.get("usage"):
            self._read_usage(usage)
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or choice.get("message") or {}
            reply.finish_reason = choice.get("finish_reason") or reply.finish_reason
            if thinking := delta.get("reasoning_content") or delta.get("reasoning"):
                yield reply.add_reasoning(thinking)
            yield from self._read_content(delta.get("content") or delta.get("refusal") or "")
            self._read_signatures(delta)
            if sources := delta.get("annotations"):
                reply.provider_data.setdefault("sources", []).extend(sources)
            for part in delta.get("tool_calls") or []:
                self._read_call(part)
        if self._has_thinking_parts and reply.finish_reason:  # Mistral wants its thinking back in the same form.
            thinking_part = {"type": "thinking", "thinking": [{"type": "text", "text": "".join(reply.reasoning)}]}
            text_parts = [{"type": "text", "text": "".join(reply.text)}] if reply.text else []
            self._signed["content"] = [thinking_part, *text_parts]

    @property
    def _signed(self) -> Json:
        """The fields that go back with the message."""
        fields: Json = self._reply.provider_data.setdefault("message", {})
        return fields

    def _read_usage(self, usage: Json) -> None:
        reply = self._reply
        details = usage.get("prompt_tokens_details") or {}
        reply.input_tokens = usage.get("prompt_tokens") or 0
        reply.output_tokens = usage.get("completion_tokens") or 0
        reply.cache_read_tokens = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
        reply.cache_write_tokens = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
        if isinstance(usage.get("cost"), int | float):
            # With the user's own vendor key, OpenRouter's cost is only its fee.
            upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
            reply.reported_cost = usage["cost"] + (upstream or 0)

    def _read_content(self, content: str | list[Json]) -> Iterator[Event]:
        for part in [{"text": content}] if isinstance(content, str) else content:
            if thinking := part.get("thinking"):
                self._has_thinking_parts = True
                text = thinking if isinstance(thinking, str) else "".join(piece.get("text", "") for piece in thinking)
                yield self._reply.add_reasoning(text)
            elif part.get("text"):
                yield self._reply.add_text(part["text"])

    def _read_signatures(self, delta: Json) -> None:
        # litellm sends Claude's thinking back ahead of the text and calls. Thinking that came after them would be
        # refused there, so it is not kept.
        if not (self._reply.text or self._calls):
            for block in delta.get("thinking_blocks") or []:  # Pieces of text, and then their signature.
                if block.get("signature"):
                    block = {**block, "thinking": "".join(self._reply.reasoning[self._thinking_start :])}
                    self._thinking_start = len(self._reply.reasoning)
                if block.get("signature") or block.get("data"):
                    self._signed.setdefault("thinking_blocks", []).append(block)
        for key in ("reasoning_items", "reasoning_details"):  # OpenAI's through litellm, and OpenRouter's.
            for item in delta.get(key) or []:
                kept = self._signed.setdefault(key, [])
                continues = kept and item.get("type") == kept[-1].get("type") == "reasoning.text"
                if continues and not kept[-1].get("signature"):
                    text = (kept[-1].get("text") or "") + (item.get("text") or "")
                    kept[-1] |= {name: value for name, value in item.items() if value} | {"text": text}
                elif item not in kept:
                    kept.append(item)

    def _read_call(self, part: Json) -> None:
        function = part.get("function") or {}
        name = function.get("name") or ""
        arguments = function.get("arguments")
        call_id = str(part.get("id") or "").partition("__thought__")[0]  # litellm appends Gemini's signature.
        call = self._find_call(part.get("index"), call_id, name)
        is_new = call is None
        # After a whole call, its name again is a second call only if arguments follow: some servers repeat the name.
        if call is None or (name and call.name and call.is_complete):
            call = _IndexedCall(index=part.get("index"))
            self._calls.append(call)
        call.id = call.id or call_id
        call.name = call.name or name
        if arguments:
            call.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.provider_data |= {key: part[key] for key in ("provider_specific_fields", "extra_content") if part.get(key)}
        if (is_new or arguments) and not any(call is known for known in self._reply.calls):
            self._reply.calls.append(call)

    def _find_call(self, index: int | None, call_id: str, name: str) -> _IndexedCall | None:
        """The call that a piece continues, if any. Neither index, id nor name alone tells where a new one begins."""
        candidates = [call for call in reversed(self._calls) if index in (None, call.index)]
        same_id = [call for call in candidates if call_id and call.id == call_id]
        call = next(iter(same_id or candidates), None)
        if call is None and not name and not call_id and self._calls:
            return self._calls[-1]
        if call and name and call.name and (name != call.name or call_id not in ("", call.id)):
            return None
        return call
