"""What one server accepts, and how pygent adapts when it refuses part of a request."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pygent.messages import AssistantMessage, Message

# Request parameters that a task can do without. Where one name is part of another, the longer comes first.
OPTIONAL_PARAMETERS = (
    *("stream_options", "temperature", "prompt_cache_key", "eager_input_streaming", "cache_control"),
    *("reasoning_effort", "output_config", "summary", "display", "include", "reasoning", "thinkingConfig"),
    *("thinking", "think"),
)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|not permitted|not allowed|invalid (value|think)|deprecated"
    r"|must be verified|expected|input should be"
)
_REFUSED_SIGNATURE = re.compile(
    r"different conversation|invalid .?signature|thought.signature|encrypted.content.*verified|cannot be modified"
    r"|item .*not found|without its (required )?following item"
)
_NO_TOOLS = re.compile(r"support (tool|function)|tool.(choice|use|call\w*)\W+(is not supp|requires)|tools param")
_STRICT_TURNS = re.compile(r"must alternate|unexpected role|expected last role")


@dataclass(frozen=True)
class Compat:
    """The form in which one server wants its requests.

    Attributes:
        tools: Whether it takes tools. If not, they are described in the prompt.
        images: Whether it takes images.
        guided: Whether the model gets guided steps, which need structured output.
        tool_additions: Whether a message can add a tool, which keeps the prompt cache.
        free_form_tools: Whether it takes the Responses API's custom tools, whose input is plain text.
        thinking_binding_controls: Whether it knows Anthropic's beta that drops outdated thinking.
        alternating_turns: Whether user and assistant messages must alternate.
        responses_only: Whether the model must be called through the Responses API, not chat completions.
        short_ids: Whether a call's id must be nine letters and digits, as Mistral requires.
        reasoning_content: Which replies are sent back with that field: the model's own, all with calls, or none.
        max_tokens_field: Its name for the reply's token limit in chat completions.
        omitted: Optional parameters that it has refused.
        refused_thinking: The `fingerprint` of each reply whose signed thinking must not be sent again.
    """

    tools: bool = True
    images: bool = True
    guided: bool = False
    tool_additions: bool = True
    free_form_tools: bool = True
    thinking_binding_controls: bool = True
    alternating_turns: bool = False
    responses_only: bool = False
    short_ids: bool = False
    reasoning_content: Literal["own", "all", "none"] = "own"
    max_tokens_field: str = "max_tokens"
    omitted: frozenset[str] = frozenset()
    refused_thinking: frozenset[int] = frozenset()

    def adjusted_for_error(self, error: str, messages: Sequence[Message]) -> "tuple[Compat, str] | None":
        """Return settings that avoid a server's error, and a description of the change, or None if nothing would."""
        text = error.lower()
        replies = [message for message in messages if isinstance(message, AssistantMessage)]
        remedies = [
            ("/responses" in text, replace(self, responses_only=True), "through the Responses API"),
            (
                _REFUSED_SIGNATURE.search(text),
                replace(self, refused_thinking=self.refused_thinking | set(map(fingerprint, replies))),
                "without the model's earlier thinking",
            ),
            (
                re.search("thinking-binding|block_binding", text) and not _REFUSED_SIGNATURE.search(text),
                replace(self, thinking_binding_controls=False),
                "without Anthropic's beta for outdated thinking",
            ),
            (
                re.search(r"tool_addition|inline-tools|additional_tools|role\W+system", text),
                replace(self, tool_additions=False),
                "with all tools declared at the start",
            ),
            (
                "anthropic-beta" in text,
                replace(self, tool_additions=False, thinking_binding_controls=False),
                "without Anthropic's betas",
            ),
            (re.search(r"\bcustom(_tool|\W)", text), replace(self, free_form_tools=False), "without free-form tools"),
            (re.search("format|grammar|schema", text), replace(self, guided=False), "without guided steps"),
            (_STRICT_TURNS.search(text), replace(self, alternating_turns=True), "with alternating turns"),
            (
                "max_completion_tokens" in text and "support" in text,
                replace(self, max_tokens_field="max_completion_tokens"),
                "with max_completion_tokens",
            ),
            (
                "reasoning_content" in text and self.reasoning_content == "own",
                replace(self, reasoning_content="all" if re.search("missing|passed back", text) else "none"),
                "with reasoning_content as the server wants it",
            ),
            (_NO_TOOLS.search(text), replace(self, tools=False), "with the tools described in the prompt"),
            # This also covers one bad image, which would fail every later request.
            (re.search(r"image|\bvision|multimodal", text), replace(self, images=False), "without images"),
        ]
        for name in OPTIONAL_PARAMETERS:
            is_named = re.search(rf"\b{name.lower()}\b", text) and (
                _UNSUPPORTED.search(text) or name == "stream_options"
            )
            remedies.append((is_named, replace(self, omitted=self.omitted | {name}), f"without {name}"))
        return next(((compat, words) for applies, compat, words in remedies if applies and compat != self), None)


def fingerprint(reply: AssistantMessage) -> int:
    """Identifies a reply's signed data within this process."""
    return hash(json.dumps(reply.provider_data))
