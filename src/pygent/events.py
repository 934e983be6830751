"""What a run tells its front end. With `--json`, each is one line."""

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
    """Something that happened. Later releases may add kinds and fields."""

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
    """A message of the user's, or an automatic one, has joined the conversation."""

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
    """The next request waits, for a retry or a rate limit. What was streamed of the current reply is void."""

    type = "waiting"
    seconds: float
    reason: str


@dataclass(frozen=True)
class ReplyFinished(Event):
    """The model's reply is whole. `text` is what the conversation keeps of it."""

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
        """What the call is about, on one line: its first argument that is text or a list of words."""
        for value in self.arguments.values():
            words = value if isinstance(value, list) else [value]
            if words and all(isinstance(word, str) for word in words):
                return " ".join(" ".join(words)[:500].split())
        return ""


@dataclass(frozen=True)
class ToolStarted(Event):
    """A call passed the gate and is running."""

    type = "tool_start"
    id: str


@dataclass(frozen=True)
class ToolOutput(Event):
    """Live output of a running call. A flood is thinned out; the result is the record."""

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
        """The event that tells of a result."""
        return cls(result.call_id, result.name, result.ok, result.text, result.refused, result.seconds, result.diff)


@dataclass(frozen=True)
class PlanUpdated(Event):
    """The model's plan. Each step has a `step` and a `status`: pending, in_progress or done."""

    type = "plan"
    steps: list[dict[str, str]]


@dataclass(frozen=True)
class Notice(Event):
    """Something for the user to know, which the model does not get."""

    type = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Result(Event):
    """How a turn ended; always its last event. `error` says why, unless it finished.

    `stop_reason` is set if the last reply was cut at its token limit, or if the model refused.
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

    @property
    def record(self) -> str:
        """What the turn did, from the record and not from the model."""
        count, tests = len(self.files_changed), self.checks.replace("_", " ")
        names = ", ".join(self.files_changed[:3]) + (", …" if count > 3 else "")
        files = f"{count} file{'s' * (count > 1)} changed ({names})" if count else "No files changed"
        return f"{files} · tests {tests}" + (f" · {self.usage}" if self.usage != Usage() else "")

    @property
    def exit_code(self) -> int:
        """The status as the command line reports it."""
        return {"finished": 0, "failed": 1, "limit": 3, "interrupted": 130}[self.status]


def events_from_history(messages: Iterable[Message]) -> Iterator[Event]:
    """The events of a conversation that has already happened, so that a front end draws past and present one way."""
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
