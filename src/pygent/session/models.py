"""A session: an append-only tree of entries, of which one branch is the conversation."""

import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from pygent.messages import AssistantMessage, Json, Message, ToolCall, ToolMessage

FORMAT_VERSION = 1
LOST_RESULT = "pygent stopped before this call's result was saved. It may have run in part; check before repeating it."


def new_id() -> str:
    """A short id for a session or an entry."""
    return secrets.token_hex(6)


@dataclass(frozen=True)
class Header:
    """The first thing stored of a session."""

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
    """What a list of sessions shows of one."""

    id: str
    updated: float
    title: str


class Log(Protocol):
    """Where one open session's entries go."""

    def append(self, entry: Entry) -> None:
        """Store an entry, so that it survives a crash of the process."""

    def close(self) -> None:
        """Let another process have the session."""


class Session:
    """One conversation. With no log it lives in memory only.

    Attributes:
        entries: Everything stored, oldest first.
        branch: The entries from the root to the newest one.
        notices: What the user should hear about the opening of it.
    """

    def __init__(self, header: Header | None = None, entries: Iterable[Entry] = (), log: Log | None = None) -> None:
        self.header = header or Header()
        self.entries = list(entries)
        self.branch = _branch(self.entries)
        self.notices: list[str] = []
        self._log = log

    @property
    def id(self) -> str:
        """The id that `--resume` takes."""
        return self.header.id

    @property
    def messages(self) -> list[Message]:
        """The conversation, as a history that providers accept."""
        return list(paired(entry.message for entry in self.branch if entry.message))

    def add(self, message: Message) -> Entry:
        """Store the next message."""
        return self._append("message", message, {})

    def record(self, kind: str, data: Json) -> Entry:
        """Store something of a feature's own, which the model does not get."""
        return self._append(kind, None, data)

    def close(self) -> None:
        """Let another process have the session."""
        if self._log:
            self._log.close()

    def _append(self, kind: str, message: Message | None, data: Json) -> Entry:
        entry = Entry(kind, new_id(), self.branch[-1].id if self.branch else None, time.time(), message, data)
        if self._log:
            self._log.append(entry)
        self.entries.append(entry)
        self.branch.append(entry)
        return entry


def paired(messages: Iterable[Message]) -> Iterator[Message]:
    """The messages with exactly one result for each call, whatever a crash or a damaged line took away."""
    waiting: dict[str, ToolCall] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            if waiting.pop(message.call_id, None):
                yield message
            continue
        yield from _lost(waiting)
        waiting = {call.id: call for call in message.tool_calls} if isinstance(message, AssistantMessage) else {}
        yield message
    yield from _lost(waiting)


def _lost(calls: dict[str, ToolCall]) -> list[ToolMessage]:
    return [ToolMessage(call.id, call.name, LOST_RESULT, ok=False) for call in calls.values()]


def _branch(entries: list[Entry]) -> list[Entry]:
    """Follow parents back from the newest entry. Where a parent was lost, the entry before stands in for it."""
    positions = {entry.id: position for position, entry in enumerate(entries)}
    branch, position = [], len(entries) - 1
    while position >= 0:
        branch.append(entry := entries[position])
        position = -1 if entry.parent is None else min(positions.get(entry.parent, position), position - 1)
    return branch[::-1]
