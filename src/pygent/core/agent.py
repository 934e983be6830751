"""Runs turns: starting, steering and interrupting them, and always ending with a `Result`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

from pygent.core.loop import run_turn
from pygent.core.parts import AgentContext, Turn
from pygent.errors import CancelledByUserError, LimitError, ModelRefusalError, PygentError, UsageError, explain
from pygent.events import Event, Result, SessionStarted
from pygent.messages import UserMessage
from pygent.tools.registry import tools_in

log = logging.getLogger(__name__)


class BaseAgent:
    """An agent that runs turns on an `AgentContext` that is already assembled."""

    def __init__(self, parts: AgentContext) -> None:
        self.parts = parts
        self._task: asyncio.Task[None] | None = None
        self._interruptible = False
        self._opening: asyncio.Task[None] | None = None
        self._operation_lock = asyncio.Lock()
        self._operation: asyncio.Task[None] | None = None
        self._cleanup = AsyncExitStack()
        for feature in parts.features:
            for tool in tools_in(feature):
                parts.tools.add(tool)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    @property
    def busy(self) -> bool:
        """Whether a turn is running."""
        return self._task is not None and not self._task.done()

    @property
    def can_interrupt(self) -> bool:
        """Whether `interrupt` has anything to stop: a turn, or a slow operation such as a summary."""
        return self.busy or self._operation is not None

    @property
    def can_retry(self) -> bool:
        """Whether the conversation is waiting for a reply from the model, as it is after a failed request."""
        messages = self.parts.session.messages
        return bool(messages) and messages[-1].role != "assistant"

    def emit(self, event: Event) -> None:
        """Send an event to the front end."""
        self.parts.emit(event)

    async def events(self) -> AsyncIterator[Event]:
        """Yield every event, between turns too. Use it with `send`, in place of `stream`."""
        while True:
            yield await self.parts.events.get()

    def pending_events(self) -> list[Event]:
        """Remove and return the events that have not been read yet."""
        return [self.parts.events.get_nowait() for _ in range(self.parts.events.qsize())]

    async def open(self) -> None:
        """Start the features, once. The first turn calls this if the caller has not."""
        self._opening = self._opening or asyncio.create_task(self._start_features())
        await asyncio.shield(self._opening)

    async def close(self) -> None:
        """Stop the turn and everything that the agent started, and release the session."""
        await self._stop()
        if self._opening:
            await asyncio.wait([self._opening])
        await self._cleanup.aclose()
        self.parts.session.close()

    async def execute_task(self, task: str | UserMessage) -> Result:
        """Run a task and return its result. A failure is reported in the result, not raised."""
        results = [event async for event in self.stream(task) if isinstance(event, Result)]
        return results[0]

    async def stream(self, task: str | UserMessage | None) -> AsyncIterator[Event]:
        """Run a task, yielding events as they happen and a `Result` last. Closing the stream interrupts the task."""
        if self.busy:
            raise UsageError("This agent is busy with another task. Wait for its result, or make another Agent.")
        if self._task:  # Discard the remaining events of an abandoned stream.
            self.pending_events()
        self.send(task)
        try:
            while not isinstance(event := await self.parts.events.get(), Result):
                yield event
        except BaseException:
            await self._stop()
            raise
        self._task = None
        yield event

    def send(self, message: str | UserMessage | None = None) -> None:
        """Start a turn or, during one, queue a message for the model's next step. Read the events with `events`.

        With no message, the turn handles the queued messages, or else retries the request that failed.
        """
        if message is not None:
            self.parts.inbox.append(UserMessage(message) if isinstance(message, str) else message)
        if not self.busy:
            self._task = asyncio.create_task(self._run())

    def interrupt(self) -> None:
        """Stop the turn. Its tool calls get results, so the conversation can continue."""
        # Defer it: a task that is cancelled before it starts would never emit its result.
        asyncio.get_running_loop().call_soon(self._cancel)

    def _require_idle(self, operation: str) -> None:
        if self.busy:
            raise UsageError(f"{operation} must wait for the turn to end. Wait for its result, or interrupt it.")

    @asynccontextmanager
    async def _between_turns(self, operation: str) -> AsyncIterator[None]:
        """Run an operation that cannot share the session with a turn. A turn that is sent meanwhile waits for it."""
        self._require_idle(operation)
        async with self._operation_lock:
            yield

    async def _run_interruptibly(self, work: Coroutine[Any, Any, None]) -> None:
        """Run work that `interrupt` can stop, in which case `CancelledByUserError` is raised here."""
        self._operation = asyncio.create_task(work)
        try:
            await self._operation
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if caller and caller.cancelling():
                raise
            raise CancelledByUserError("Interrupted.") from None
        finally:
            self._operation = None

    def _cancel(self) -> None:
        if self._operation:
            self._operation.cancel()
        if self._task and self._interruptible:
            self._interruptible = False  # A second cancellation would cut the clean-up short.
            self._task.cancel()

    async def _stop(self) -> None:
        self.interrupt()
        if self._task:
            await asyncio.wait([self._task])

    async def _start_features(self) -> None:
        self._cleanup.push_async_callback(lambda: self.parts.provider.close())
        for feature in self.parts.features:
            self._cleanup.push_async_callback(feature.close)
            await feature.start()

    async def _run(self) -> None:
        parts = self.parts
        turn = Turn()
        opening = list(parts.inbox)
        parts.emit(SessionStarted(parts.session.id, parts.provider.model))
        self._interruptible = True
        try:
            async with self._operation_lock:
                await self.open()
            await parts.provider.prepare()
            for feature in parts.features:
                await feature.before_turn(turn)
            async for event in run_turn(parts, turn):
                parts.emit(event)
            if turn.reply.truncated:
                turn.stop_reason = "max_tokens"
                raise LimitError("The reply was cut at its token limit. Ask for the rest, or raise llm.max_tokens.")
        except asyncio.CancelledError:
            turn.status = "interrupted"
            turn.error = "Interrupted."
        except Exception as error:
            _fail(turn, error)
        self._interruptible = False
        for feature in parts.features:
            try:
                await feature.after_turn(turn)
            except Exception as error:
                _fail(turn, error)
        self._tidy_inbox(opening)
        result = Result(
            status=turn.status,
            text=turn.reply.text,
            session_id=parts.session.id,
            steps=turn.steps,
            usage=turn.usage,
            files_changed=sorted(turn.files_changed),
            checks=turn.checks,
            error=turn.error,
            stop_reason=turn.stop_reason,
            tests_weakened=turn.tests_weakened,
            notes=turn.notes,
            proof=turn.proof,
            draft=turn.draft,
        )
        parts.emit(result)

    def _tidy_inbox(self, opening: list[UserMessage]) -> None:
        """Keep only what the user sent during the turn. A front end starts the next turn with it."""
        left = [message for message in self.parts.inbox if not any(message is first for first in opening)]
        self.parts.inbox.clear()
        self.parts.inbox.extend(message for message in left if not message.automatic)
        with suppress(OSError, PygentError):  # The turn has already failed with this error.
            for note in (message for message in left if message.lasting):
                self.parts.session.add(note)


def _fail(turn: Turn, error: Exception) -> None:
    turn.status = "limit" if isinstance(error, LimitError) else "failed"
    turn.error = explain(error)
    if isinstance(error, ModelRefusalError):
        turn.stop_reason = "refusal"
    if not isinstance(error, PygentError):
        log.info("The turn failed.", exc_info=error)
