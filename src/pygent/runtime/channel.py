"""The messages between pygent and a child pygent that works for it.

Both ends run the same code with the same rights, on a socket that no command inherits, so the messages are pickled.
The child also sends its events and its status.
"""

import asyncio
import pickle
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pygent.config.settings import Settings
from pygent.core.attachments import Attachment
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.prompter import Question

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Setup:
    """The parent's first message.

    Attributes:
        settings: The settings to run with; by default those of the child's flags and folder.
        model: A model to use in place of the configured one.
        wants_history: Whether the child first sends its session so far, as events.
        can_approve: Whether somebody answers approval requests.
        can_answer: Whether somebody answers questions.
    """

    settings: Settings | None = None
    model: str | None = None
    wants_history: bool = False
    can_approve: bool = False
    can_answer: bool = False


@dataclass(frozen=True)
class Submit:
    """A message or a slash command for the child. If `wants_result`, a command also ends with a `Result`."""

    text: str
    wants_result: bool = False
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Interrupt:
    """Stops the child's turn."""


@dataclass(frozen=True)
class Ask:
    """The child waits for the user. With no `request`, it withdraws the one that had this number."""

    number: int
    request: ApprovalRequest | Question | None = None


@dataclass(frozen=True)
class Answer:
    """The user's answer to an `Ask`."""

    number: int
    value: bool | Decision | str | None


class Channel:
    """One end of the socket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def open(cls, end: socket.socket) -> Self:
        """Use a connected socket."""
        end.set_inheritable(False)
        return cls(*await asyncio.open_connection(sock=end))

    def send(self, message: object) -> None:
        """Queue a message. It is dropped if the other end has gone."""
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(len(data).to_bytes(_LENGTH_BYTES) + data)

    async def receive(self) -> object:
        """Return the next message, or None once the other end has gone."""
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    async def close(self) -> None:
        """Send what is queued, and close."""
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()


def receive_setup(end: socket.socket) -> Setup:
    """Read the first message without an event loop, since a draft must be entered before there is a thread."""
    length = int.from_bytes(end.recv(_LENGTH_BYTES, socket.MSG_WAITALL))
    setup: Setup = pickle.loads(end.recv(length, socket.MSG_WAITALL)) if length else Setup()
    return setup
