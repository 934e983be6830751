"""A session: an append-only tree of entries, of which one branch is the conversation."""

import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from pygent.messages import AssistantMessage, Json, Message, ToolMessage, UserMessage

FORMAT_VERSION = 1
LOST_RESULT = "pygent stopped before this call's result was saved. It may have run in part; check before repeating it."


def new_id() -> str:
    """A short id for a session or an entry."""
    return secrets.token_hex(6)


@dataclass(frozen=True)
class Header:
    """The first record of a stored session."""

    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Entry:
    """A message (`type` is "message"), or a feature's own record with its `data`."""

    type: str
    id: str
    parent: str | None
    time: float
    message: Message | None = None
    data: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    """One row in a list of sessions. After a search, `excerpt` is the text around the first match."""

    id: str
    updated: float
    title: str
    excerpt: str = ""


class Log(Protocol):
    """Receives the new entries of one open session."""

    def append(self, entry: Entry) -> None:
        """Store an entry, so that it survives a crash of the process."""

    def close(self) -> None:
        """Release the session, so that another process can open it."""


class Session:
    """One conversation. With no log it lives in memory only.

    Attributes:
        entries: Everything stored, oldest first.
        branch: The entries from the root to the newest one.
        notices: Warnings from opening the session, to show to the user.
        title: The name that the user gave it, if any.
        log: Where new entries go.
    """

    def __init__(self, header: Header | None = None, entries: Iterable[Entry] = (), log: Log | None = None) -> None:
        self.header = header or Header()
        self.entries = list(entries)
        self.notices: list[str] = []
        self.title = ""
        self.log = log
        self._follow_parents()

    @property
    def id(self) -> str:
        """The id that `--resume` takes."""
        return self.header.id

    @property
    def messages(self) -> list[Message]:
        """The conversation, as a history that providers accept."""
        return self._history.messages()

    @property
    def checkpoints(self) -> list[Entry]:
        """The entries on the branch that the user can rewind to: their messages, and named checkpoints."""
        return [entry for entry in self.branch if entry.type == "checkpoint" or opening_words(entry.message)]

    @property
    def plan(self) -> list[dict[str, str]]:
        """The steps of the latest plan on the branch."""
        return next((entry.data.get("steps", []) for entry in reversed(self.branch) if entry.type == "plan"), [])

    def add(self, message: Message) -> Entry:
        """Store the next message."""
        entry = self._append("message", message, {})
        self._history.add(message)
        return entry

    def record(self, kind: str, data: Json) -> Entry:
        """Store a feature's own record. The model does not see it."""
        return self._append(kind, None, data)

    def rewind(self, checkpoint: Entry) -> None:
        """Continue from just before a message, or from a named checkpoint. Later entries stay in `entries`."""
        kept = self.branch[: self.branch.index(checkpoint) + (checkpoint.message is None)]
        self._store(Entry("rewind", new_id(), kept[-1].id if kept else None, time.time()))
        self._follow_parents()

    def close(self) -> None:
        """Release the session, so that another process can open it."""
        if self.log:
            self.log.close()

    def _append(self, kind: str, message: Message | None, data: Json) -> Entry:
        entry = Entry(kind, new_id(), self.branch[-1].id if self.branch else None, time.time(), message, data)
        self._store(entry)
        self.branch.append(entry)
        return entry

    def _store(self, entry: Entry) -> None:
        if self.log:
            self.log.append(entry)
        self.entries.append(entry)

    def _follow_parents(self) -> None:
        self.branch = _branch(self.entries)
        self._history = _History(entry.message for entry in self.branch if entry.message)


def opening_words(message: Message | None, width: int = 200) -> str:
    """The first paragraph of what the user wrote, on one line. It is empty for any other message."""
    if not isinstance(message, UserMessage) or message.automatic:
        return ""
    words = " ".join(message.text.lstrip()[:200].partition("\n\n")[0].split()) or "(no words)"
    return words if len(words) <= width else f"{words[: width - 1]}…"


def describe_checkpoint(point: Entry) -> str:
    """A label for a checkpoint: the start of the user's message, or the checkpoint's name."""
    words = opening_words(point.message, 50)
    return f'"{words}"' if words else f'checkpoint "{point.data.get("name")}"'


def paired(messages: Iterable[Message]) -> Iterator[Message]:
    """The messages with exactly one result for each call, even if a crash or a damaged line lost some."""
    return iter(_History(messages).messages())


class _History:
    """Pairs calls with their results. Each call has a placeholder result until its real one is added."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._messages: list[Message] = []
        self._places: dict[str, list[int]] = {}
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        if isinstance(message, ToolMessage):
            if places := self._places.get(message.call_id):
                self._messages[places.pop(0)] = message
            return
        self._messages.append(message)
        if isinstance(message, AssistantMessage):
            self._places = {}
            for call in message.tool_calls:
                self._places.setdefault(call.id, []).append(len(self._messages))
                self._messages.append(ToolMessage(call.id, call.name, LOST_RESULT, ok=False))

    def messages(self) -> list[Message]:
        return self._messages.copy()


def _branch(entries: list[Entry]) -> list[Entry]:
    """Follow parents back from the newest entry. If a parent is missing, use the preceding entry."""
    positions = {entry.id: position for position, entry in enumerate(entries)}
    branch = []
    position = len(entries) - 1
    while position >= 0:
        branch.append(entry := entries[position])
        position = -1 if entry.parent is None else min(positions.get(entry.parent, position), position - 1)
    return branch[::-1]
