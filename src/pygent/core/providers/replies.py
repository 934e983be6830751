"""A reply while it streams in, and the checks that turn it into a message."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pygent.core.providers.catalog import ModelInfo
from pygent.core.providers.failures import RetryableError, stream_interrupted
from pygent.core.providers.text_calls import read_text_calls
from pygent.core.providers.wire import read_call
from pygent.errors import ContextOverflowError, ModelRefusalError, ProviderError
from pygent.events import ReasoningDelta, TextDelta
from pygent.messages import AssistantMessage, Json, ToolCall, Usage

TRUNCATED_CALL = "The reply reached its token limit inside this call, so it did not run. Do the work in smaller calls."
MAX_ID_LENGTH = 40  # OpenAI's limit, which a history must meet in case the model is switched.
MIN_COMPACTABLE_TOKENS = 8000

# Every API's finish reasons, in lower case. Any other reason means that the reply is incomplete.
COMPLETE = {"stop", "end_turn", "stop_sequence", "tool_calls", "tool_call", "tool_use", "function_call", "complete"}
COMPLETE |= {"completed", "eos", "eos_token"}
TOKEN_LIMIT = {"length", "max_tokens", "max_output_tokens", "continuation"}
OVERFLOW = {"model_context_window_exceeded", "model_length"}
REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "recitation", "blocklist", "prohibited_content"}
REFUSED |= {"spii", "image_safety", "model_armor", "guardrail_intervened", "sensitive", "error_toxic"}


@dataclass
class PartialToolCall:
    """A tool call whose arguments may still be arriving.

    Attributes:
        pieces: The JSON text of the arguments so far.
        provider_data: Fields that must be sent back with the call in chat completions, such as a signature.
    """

    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    provider_data: Json = field(default_factory=dict)

    @classmethod
    def whole(cls, call_id: str | None, name: str, arguments: object) -> "PartialToolCall":
        """A call that arrived in one piece, with its arguments as JSON text or already parsed."""
        return cls(call_id or "", name, [arguments if isinstance(arguments, str) else json.dumps(arguments)])

    @property
    def is_complete(self) -> bool:
        """Whether the arguments so far are a whole JSON object."""
        arguments = "".join(self.pieces)
        return arguments.rstrip().endswith("}") and not read_call("", "", arguments).fault


@dataclass
class PartialReply:
    """What one attempt has received so far. A `ModelAPI` fills it in.

    Attributes:
        finish_reason: Why the model stopped, in the API's own word. It is empty until the stream's closing event.
        refusal: The provider's explanation of a refusal, if it gave one.
        provider_data: What will be stored with the message. `blocks` holds the API's own blocks, in order.
        input_tokens: All tokens sent, including those read from the cache and written to it.
        reported_cost: US dollars, if the server says what it charged.
    """

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[PartialToolCall] = field(default_factory=list)
    finish_reason: str = ""
    refusal: str = ""
    provider_data: Json = field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reported_cost: float | None = None

    @property
    def has_begun(self) -> bool:
        """Whether the first token has arrived."""
        return bool(self.text or self.reasoning or self.calls)

    def add_text(self, text: str) -> TextDelta:
        """Add a piece of the answer, and return the event that shows it."""
        self.text.append(text)
        return TextDelta(text)

    def add_reasoning(self, text: str) -> ReasoningDelta:
        """Add a piece of the thinking, and return the event that shows it."""
        self.reasoning.append(text)
        return ReasoningDelta(text)

    def usage(self, info: ModelInfo) -> Usage:
        """What the request consumed. If the server did not count tokens, the cost is unknown."""
        cost = self.reported_cost
        if cost is None and self.input_tokens:
            cost = info.cost(self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens)
        return Usage(self.input_tokens, self.output_tokens, self.cache_read_tokens, cost)

    def to_message(self, model: str, tools: Sequence[Json], used_ids: set[str]) -> AssistantMessage:
        """The finished reply, without its usage. Each call gets an id that is not in `used_ids`.

        Raises:
            ProviderError: The reply is incomplete, empty or refused.
        """
        self._check_finish_reason(model)
        truncated = self.finish_reason.lower() in TOKEN_LIMIT
        received_text = join_pieces(self.text)
        reasoning = join_pieces(self.reasoning)
        text, reasoning = _split_inline_thinking(received_text, reasoning)
        calls = [read_call(call.id, call.name, join_pieces(call.pieces)) for call in self.calls]
        if truncated and calls and not self.calls[-1].is_complete:
            calls[-1] = ToolCall(calls[-1].id, calls[-1].name, fault=TRUNCATED_CALL)
        if tools and not calls and text.strip():
            text, calls = read_text_calls(text, tools)
        elif tools and not calls and not truncated:  # Some servers leave the call inside the thinking.
            reasoning, calls = read_text_calls(reasoning, tools)
        if not (calls or text.strip()):
            if truncated:
                raise ProviderError(f"{model} reached its token limit before it answered. Raise llm.max_tokens.")
            raise RetryableError(f"{model} gave an empty reply.", max_retries=3)

        calls = [_with_valid_id_and_name(call, used_ids) for call in calls]
        stored = dict(self.provider_data)
        if text != received_text or len(calls) != len(self.calls):  # The blocks no longer match the message.
            stored.pop("blocks", None)
        pairs = zip(calls, self.calls, strict=False)
        if call_data := {call.id: partial.provider_data for call, partial in pairs if partial.provider_data}:
            stored["calls"] = call_data
        return AssistantMessage(text, tuple(calls), reasoning, model, provider_data=stored, truncated=truncated)

    def _check_finish_reason(self, model: str) -> None:
        reason = self.finish_reason.lower()
        if reason in ("", "error"):
            raise stream_interrupted(model)
        if reason in REFUSED:
            explanation = f": {self.refusal.rstrip('.')}" if self.refusal else ""
            raise ModelRefusalError(
                f"The content filter of {model} blocked the reply{explanation}. Reword the request."
            )
        # After a short prompt it was the reply that ran away, and compaction could free nothing.
        if reason in OVERFLOW and not 0 < self.input_tokens < MIN_COMPACTABLE_TOKENS:
            raise ContextOverflowError(f"The reply from {model} filled its context window.")
        if reason not in COMPLETE | TOKEN_LIMIT:
            raise RetryableError(
                f"{model} stopped before its reply was complete ({self.finish_reason}).", max_retries=3
            )


def join_pieces(pieces: Sequence[str]) -> str:
    """Join streamed text, also where a server cut it between the two halves of an emoji."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _split_inline_thinking(text: str, reasoning: str) -> tuple[str, str]:
    """Move thinking in `<think>` tags out of the answer. Some chat templates write the opening tag themselves."""
    if tagged := re.match(r"\s*<think>(.*?)(?:</think>\s*|\Z)", text, re.DOTALL):
        return text[tagged.end() :], reasoning + tagged[1].strip()
    thinking, closing_tag, answer = text.partition("</think>")
    is_quoted = "<think>" in thinking or thinking.count("`") % 2 == 1 or thinking.endswith((" ", '"', "'"))
    if closing_tag and not reasoning and not is_quoted:
        return answer.lstrip(), thinking.strip()
    return text, reasoning


def _with_valid_id_and_name(call: ToolCall, used_ids: set[str]) -> ToolCall:
    """The call with a unique id, and a name that every provider will accept in the history."""
    is_usable = 0 < len(call.id) <= MAX_ID_LENGTH and call.id not in used_ids
    call_id = call.id if is_usable else f"call_{secrets.token_hex(6)}"
    used_ids.add(call_id)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name.strip().removeprefix("functions."))[:64]
    return replace(call, id=call_id, name=name or "unnamed")
