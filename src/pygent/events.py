"""The events that a run sends to its front end. With `--json`, each is printed as one line."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal, Protocol

from pygent.messages import AssistantMessage, Json, Message, ToolCall, ToolMessage, ToolRisk, Usage, UserMessage

__all__ = [
    "Event",
    "MessageSent",
    "Notice",
    "PlanUpdated",
    "ReasoningDelta",
    "ReplyFinished",
    "Result",
    "SessionStarted",
    "TextDelta",
    "ToolCalled",
    "ToolFinished",
    "ToolOutput",
    "ToolStarted",
    "Waiting",
]

Status = Literal["finished", "failed", "limit", "interrupted"]
Checks = Literal["passed", "failed", "not_run"]
Proof = Literal["proven", "unproven", "tests_changed", "failed"]
StopReason = Literal["max_tokens", "refusal"]


class WrittenFile(Protocol):
    """A file that a call wrote, with its bytes before and after."""

    @property
    def path(self) -> Path:
        """Its absolute path."""

    @property
    def before(self) -> bytes | None:
        """Its old content, or None if the call created it."""

    @property
    def after(self) -> bytes:
        """Its new content."""

    @property
    def encoding(self) -> str:
        """Python's name for its encoding."""


@dataclass(frozen=True)
class Event:
    """The base class of events. Later releases may add event types and fields."""

    type: ClassVar[str]

    def to_dict(self) -> Json:
        """The event as plain data, with its `type`."""
        return {"type": self.type, **asdict(self)}


@dataclass(frozen=True)
class SessionStarted(Event):
    """A turn begins in this session."""

    type = "session"
    id: str
    model: str


@dataclass(frozen=True)
class MessageSent(Event):
    """A user message, or an automatic one, was added to the conversation."""

    type = "message"
    text: str
    automatic: bool = False


@dataclass(frozen=True)
class TextDelta(Event):
    """The next piece of the model's reply."""

    type = "text"
    text: str


@dataclass(frozen=True)
class ReasoningDelta(Event):
    """The next piece of the model's thinking."""

    type = "reasoning"
    text: str


@dataclass(frozen=True)
class Waiting(Event):
    """The next request is delayed by a retry or a rate limit. Discard the text streamed for the current reply."""

    type = "waiting"
    seconds: float
    reason: str


@dataclass(frozen=True)
class ReplyFinished(Event):
    """The model's reply is complete. `text` is the text that the conversation stores."""

    type = "reply"
    text: str
    usage: Usage


@dataclass(frozen=True)
class ToolCalled(Event):
    """The model asked for a tool. `parent` is the id of the call that this one runs inside, if any."""

    type = "tool_call"
    id: str
    name: str
    arguments: Json
    risk: ToolRisk
    parent: str | None = None

    @property
    def subject(self) -> str:
        """A one-line summary of the call: its first argument that is a string or a list of strings."""
        for value in self.arguments.values():
            words = value if isinstance(value, list) else [value]
            if words and all(isinstance(word, str) for word in words):
                return " ".join(" ".join(words)[:500].split())
        return ""


@dataclass(frozen=True)
class ToolStarted(Event):
    """A call was permitted and is running."""

    type = "tool_start"
    id: str


@dataclass(frozen=True)
class ToolOutput(Event):
    """Live output of a running call. Very fast output is sampled, so rely on the call's result."""

    type = "tool_output"
    id: str
    text: str


@dataclass(frozen=True)
class ToolFinished(Event):
    """A call's result. `output` is what the model gets. `changes` has whole files, so it is left out of the JSON."""

    type = "tool_result"
    id: str
    name: str
    ok: bool
    output: str
    refused: bool = False
    seconds: float = 0.0
    diff: str = ""
    changes: tuple[WrittenFile, ...] = field(default=(), repr=False, compare=False)

    def to_dict(self) -> Json:
        """The event as plain data, with its `type`."""
        values = Event.to_dict(replace(self, changes=()))
        del values["changes"]
        return values

    @classmethod
    def of(cls, result: ToolMessage) -> "ToolFinished":
        """Build the event for a tool result."""
        return cls(result.call_id, result.name, result.ok, result.text, result.refused, result.seconds, result.diff)


@dataclass(frozen=True)
class PlanUpdated(Event):
    """The model's plan. Each step has a `step` and a `status`: pending, in_progress or done."""

    type = "plan"
    steps: list[dict[str, str]]


@dataclass(frozen=True)
class Notice(Event):
    """A message for the user. The model does not see it."""

    type = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Result(Event):
    """How a turn ended; always its last event. `error` says why, unless it finished.

    Attributes:
        stop_reason: Set if the last reply was cut at its token limit, or if the model refused.
        tests_weakened: The files in which a test was removed or newly skipped.
        notes: More facts for the closing line, such as "1 test removed (test_half)".
        proof: What comparing the tests before and after the change showed, if that was asked for.
        draft: The draft in which the turn ran, if any.
        attempts: For a task that ran in several drafts, what each gave, best first.
    """

    type = "result"
    status: Status
    text: str
    session_id: str
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    files_changed: list[str] = field(default_factory=list)
    checks: Checks = "not_run"
    error: str = ""
    stop_reason: StopReason | None = None
    tests_weakened: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    proof: Proof | None = None
    draft: str | None = None
    attempts: list[Json] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """What is known from the tests, in words."""
        return " · ".join([f"tests {self.checks.replace('_', ' ')}", *self.notes])

    @property
    def record(self) -> str:
        """A one-line summary of the turn, built from what pygent recorded and not from what the model said."""
        count = len(self.files_changed)
        names = ", ".join(self.files_changed[:3]) + (", …" if count > 3 else "")
        files = f"{count} file{'s' if count > 1 else ''} changed ({names})" if count else "No files changed"
        usage = [str(self.usage)] if self.usage != Usage() else []
        place = f" in draft {self.draft}" if self.draft else ""
        return " · ".join([files + place, self.verdict, *usage])

    @property
    def exit_code(self) -> int:
        """The command line's exit code for this status."""
        return {"finished": 0, "failed": 1, "limit": 3, "interrupted": 130}[self.status]


def events_from_history(messages: Iterable[Message]) -> Iterator[Event]:
    """Convert a stored conversation to events, so that a front end draws it as it draws a live one."""
    calls: dict[str, ToolCall] = {}
    for message in messages:
        match message:
            case UserMessage():
                yield MessageSent(message.text, message.automatic)
            case AssistantMessage():
                calls = {call.id: call for call in message.tool_calls}
                if message.reasoning:
                    yield ReasoningDelta(message.reasoning)
                if message.text:
                    yield TextDelta(message.text)
                yield ReplyFinished(message.text, message.usage)
            case ToolMessage() if call := calls.get(message.call_id):
                yield ToolCalled(call.id, call.name, call.arguments, message.risk)
                yield ToolFinished.of(message)
