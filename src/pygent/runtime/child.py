"""Runs pygent in a child process, for a batch's tasks, for drafts and for attempts."""

import asyncio
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pygent.core.attachments import Attachment
from pygent.core.permissions.approval import ApprovalCallback, ApprovalRequest
from pygent.errors import PygentError
from pygent.events import Event
from pygent.prompter import Question, QuestionCallback
from pygent.runtime.channel import Answer, Ask, Channel, Interrupt, Setup, Submit
from pygent.runtime.status import AgentStatus

GRACE = 10  # Seconds that the child gets to stop its commands.
KEPT_ERROR_BYTES = 2000


@dataclass(frozen=True)
class Callbacks:
    """Who answers a child. Without a callback, calls that need approval are refused and questions go unanswered."""

    approval: ApprovalCallback | None = None
    question: QuestionCallback | None = None


class ChildAgent:
    """A running child. Use `start`. It also ends when its parent does, for any reason.

    Attributes:
        on_status: Gets the child's status whenever that may have changed.
    """

    def __init__(self, callbacks: Callbacks) -> None:
        self.on_status: Callable[[AgentStatus], None] = lambda _status: None
        self._callbacks = callbacks
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._asked: dict[int, asyncio.Task[None]] = {}
        self._channel: Channel
        self._process: asyncio.subprocess.Process

    @classmethod
    async def start(
        cls,
        flags: Sequence[str],
        folder: Path,
        setup: Setup,
        callbacks: Callbacks,
        environment: Mapping[str, str] | None = None,
    ) -> Self:
        """Start a child with these flags of the command line."""
        child = cls(callbacks)
        ours, theirs = socket.socketpair()
        with theirs:
            child._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "pygent"),  # -P: import nothing from the project.
                *(f"--parent={theirs.fileno()}", *flags),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=child._errors,
                stderr=child._errors,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        child._channel = await Channel.open(ours)
        child._channel.send(replace(setup, can_approve=bool(callbacks.approval), can_answer=bool(callbacks.question)))
        return child

    def send(self, text: str, attachments: Sequence[Attachment] = (), *, wants_result: bool = False) -> None:
        """Start a turn, steer the running one, or run a slash command."""
        self._channel.send(Submit(text, wants_result, tuple(attachments)))

    def interrupt(self) -> None:
        """Stop the turn."""
        self._channel.send(Interrupt())

    async def events(self) -> AsyncIterator[Event]:
        """Yield the child's events, and answer its requests meanwhile.

        Raises:
            PygentError: The child has ended.
        """
        while message := await self._channel.receive():
            match message:
                case Event():
                    yield message
                case AgentStatus():
                    self.on_status(message)
                case Ask(number, None) if number in self._asked:
                    self._asked.pop(number).cancel()
                case Ask(number, ApprovalRequest() | Question() as request):
                    self._asked[number] = asyncio.create_task(self._answer(number, request))
        status = await self._process.wait()
        self._errors.seek(0)
        said = self._errors.read()[-KEPT_ERROR_BYTES:].decode(errors="replace").strip()
        raise PygentError(f"pygent ended with status {status} and no result. {said}".strip())

    async def close(self) -> None:
        """End the child, and with it all that it started."""
        for task in self._asked.values():
            task.cancel()
        try:
            await asyncio.wait_for(asyncio.gather(self._channel.close(), self._process.wait()), GRACE)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
        finally:
            self._errors.close()

    async def _answer(self, number: int, request: ApprovalRequest | Question) -> None:
        answer = Answer(number, None)
        try:
            if isinstance(request, ApprovalRequest) and self._callbacks.approval:
                answer = Answer(number, await self._callbacks.approval(request))
            elif isinstance(request, Question) and self._callbacks.question:
                answer = Answer(number, await self._callbacks.question(request))
        finally:
            self._asked.pop(number, None)
            self._channel.send(answer)
