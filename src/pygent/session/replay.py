"""Splits a stored session into steps, for replay."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pygent.events import Event, PlanUpdated, Result, SessionStarted, events_from_history
from pygent.messages import AssistantMessage, Message, ToolMessage, Usage
from pygent.session.models import Entry, Session, paired
from pygent.session.usage import OUTCOME_RECORD


@dataclass
class Step:
    """A message, or a reply with the results of its calls, and the records that follow it."""

    entries: list[Entry]
    events: list[Event] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        """The message that opens the step, and a result for each of its calls."""
        return list(paired(entry.message for entry in self.entries if entry.message))

    @property
    def awaits_reply(self) -> bool:
        """Whether the next message would be a reply from the model."""
        return not isinstance(self.messages[-1], AssistantMessage)


def steps_of(session: Session) -> list[Step]:
    """The steps of the session's branch. Their events, in order, are those of a live run."""
    steps: list[Step] = []
    for entry in session.branch:
        if entry.message and not isinstance(entry.message, ToolMessage):
            steps.append(Step([entry]))
        elif steps:
            steps[-1].entries.append(entry)
    for turn in _turns(steps):
        replies = [message for step in turn for message in step.messages if isinstance(message, AssistantMessage)]
        turn[0].events.append(SessionStarted(session.id, replies[0].model if replies else ""))
        for step in turn:
            step.events += events_from_history(step.messages)
            step.events += [PlanUpdated(entry.data.get("steps", [])) for entry in step.entries if entry.type == "plan"]
        turn[-1].events.append(_result(session.id, turn[-1], replies))
    return steps


def _turns(steps: list[Step]) -> Iterator[list[Step]]:
    start = 0
    for end, step in enumerate(steps, 1):
        if end == len(steps) or any(entry.type == OUTCOME_RECORD for entry in step.entries):
            yield steps[start:end]
            start = end


def _result(session_id: str, last: Step, replies: list[AssistantMessage]) -> Result:
    """The result of a turn. After a crash there is no outcome record, so it is derived from the messages."""
    stored = next((entry.data for entry in last.entries if entry.type == OUTCOME_RECORD), {})
    return Result(
        stored.get("status", "interrupted" if last.awaits_reply else "finished"),
        replies[-1].text if replies else "",
        session_id,
        len(replies),
        Usage(**stored["usage"]) if "usage" in stored else sum((reply.usage for reply in replies), Usage()),
        stored.get("files_changed", []),
        stored.get("checks", "not_run"),
        stored.get("error", ""),
        tests_weakened=stored.get("tests_weakened", []),
        notes=stored.get("notes", []),
        proof=stored.get("proof"),
        draft=stored.get("draft"),
    )
