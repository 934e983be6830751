"""The shortened history that the model sees after compaction. The session itself keeps everything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from pygent.context.tokens import size
from pygent.messages import Message, ToolMessage, UserMessage
from pygent.session.models import Entry, Session, paired
from pygent.session.usage import COMPACTION_RECORD

PRUNED_OUTPUT = "[Old output, removed to save context. Call again if you need it.]"
TOO_LARGE = UserMessage("[A message that did not fit the context window was left out here.]", automatic=True)
UNREADABLE = "A summary in this session is damaged or from a newer pygent, so the messages themselves are used."
# Maps the keys of a stored record, which never change, to the fields that hold them.
_STORED_FIELDS = {
    "masked": "pruned",
    "summarised": "summarised",
    "summary": "summary",
    "plan": "plan",
    "kept": "kept",
    "left_out": "left_out",
    "version": "version",
}


@dataclass(frozen=True)
class CompactionState:
    """How a conversation is shortened. Numbers are positions in its messages; a `compaction` record holds these fields.

    Attributes:
        pruned: Tool results before this are replaced by `PRUNED_OUTPUT`.
        summarised: Messages before this are replaced by the summary.
        summary: The model's notes, or the user's edit of them.
        plan: The plan at the time of the summary.
        kept: The user's messages that survive the summary word for word.
        left_out: Messages too large ever to send.
    """

    pruned: int = 0
    summarised: int = 0
    summary: str = ""
    plan: str = ""
    kept: tuple[int, ...] = ()
    left_out: tuple[int, ...] = ()
    version: Literal[1] = 1

    def sendable(self, messages: Sequence[Message]) -> list[Message]:
        """Return the messages, with a note in place of each one that is too large to send."""
        return [TOO_LARGE if at in self.left_out and m.role == "user" else m for at, m in enumerate(messages)]

    def shorten(self, messages: Sequence[Message]) -> list[Message]:
        """Return the messages as they are sent to the model."""
        messages = self.sendable(messages)
        start = max(self.summarised, 0)
        # A damaged line in the session file shifts positions.
        while start < len(messages) and messages[start].role == "tool":
            start += 1
        view = [m for at, m in enumerate(messages[:start]) if m.role == "user" and at in self.kept]
        if start:
            notes = f"[The conversation so far was shortened to these notes. Continue from them.]\n\n{self.summary}"
            view.append(UserMessage(f"{notes}\n\nThe plan:\n{self.plan}" if self.plan else notes, automatic=True))
        return view + [_pruned(m) if at < self.pruned else m for at, m in enumerate(messages[start:], start)]


class CompactedHistory:
    """A session with its latest compaction applied. It reads only new entries, which keeps each step cheap.

    Attributes:
        state: The current compaction. It applies only to the messages before its record.
        unreadable: Whether a later record had to be skipped.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._branch = session.branch
        self._entries_seen = len(session.branch)
        records = self._records()
        place, state = next(records, (0, CompactionState()))
        self.unreadable = state is None
        if state is None:
            place, state = next(((place, state) for place, state in records if state), (0, CompactionState()))
        before = list(paired(entry.message for entry in self._branch[:place] if entry.message))
        self.state: CompactionState = replace(state, summarised=min(state.summarised, len(before)))
        self._record_position = len(before)
        self._head = self.state.shorten(before)
        self._measured = self._record_position
        self._size = sum(map(size, self._head))

    def follows(self, session: Session) -> bool:
        """Return whether this is still valid. It is not for another session, or after a rewind or a compaction."""
        if session.branch is not self._branch or any(
            e.type == COMPACTION_RECORD for e in self._branch[self._entries_seen :]
        ):
            return False
        self._entries_seen = len(self._branch)
        return True

    def shorten(self, messages: Sequence[Message]) -> list[Message]:
        """Return the session's messages as they are sent to the model."""
        return [*self._head, *messages[self._record_position :]]

    def size(self, messages: Sequence[Message]) -> int:
        """Return the estimated size, in tokens, of what `shorten` returns."""
        self._size += sum(map(size, messages[self._measured :]))
        self._measured = len(messages)
        return self._size

    def store(self, state: CompactionState) -> None:
        """Record a new compaction state in the session."""
        self._session.record(COMPACTION_RECORD, {key: getattr(state, name) for key, name in _STORED_FIELDS.items()})

    def before_summary(self) -> CompactionState:
        """Return the compaction state from before the latest summary."""
        earlier = (state for _, state in self._records() if state and state.summarised < self.state.summarised)
        return replace(next(earlier, CompactionState()), left_out=self.state.left_out)

    def _records(self) -> Iterator[tuple[int, CompactionState | None]]:
        """Yield each compaction record's position in the branch and its state, newest first."""
        return (
            (at, _read(entry))
            for at, entry in reversed(list(enumerate(self._branch)))
            if entry.type == COMPACTION_RECORD
        )


def _read(record: Entry) -> CompactionState | None:
    try:
        return TypeAdapter(CompactionState).validate_python(
            {name: record.data[key] for key, name in _STORED_FIELDS.items() if key in record.data}
        )
    except ValidationError:
        return None


def _pruned(message: Message) -> Message:
    if isinstance(message, ToolMessage) and (len(message.text) > 2 * len(PRUNED_OUTPUT) or message.images):
        return replace(message, text=PRUNED_OUTPUT, images=())
    return message
