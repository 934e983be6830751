"""A draft in which a child pygent works while this one continues."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pygent.core.attachments import Attachment
from pygent.errors import PygentError, explain
from pygent.events import Event, Result, SessionStarted
from pygent.runtime.channel import Setup
from pygent.runtime.child import Callbacks, ChildAgent
from pygent.runtime.status import AgentStatus


class RunningDraft:
    """The conversation with a draft's agent. A message starts its process, also after a crash.

    Attributes:
        callbacks: Who answers its requests. Set them before the first message.
        events: All that has happened in it.
        listeners: Each is called with every new event.
        on_change: Called when one of the following has changed.
        is_working: Whether a turn is running.
        status: Its agent's model, mode and usage, once they are known.
        result: How its latest turn ended.
    """

    def __init__(self, name: str, project: Path, setup: Setup, callbacks: Callbacks) -> None:
        self.name = name
        self.callbacks = callbacks
        self.events: list[Event] = []
        self.listeners: list[Callable[[Event], None]] = []
        self.on_change: Callable[[], None] = lambda: None
        self.is_working = False
        self.status: AgentStatus | None = None
        self.result: Result | None = None
        self._project = project
        self._setup = setup
        self._child: ChildAgent | None = None
        self._following: asyncio.Task[None] | None = None
        self._starting = asyncio.Lock()
        self._has_result = asyncio.Event()

    async def start(self) -> ChildAgent:
        """Start its process, unless that is running. The conversation so far arrives as events."""
        async with self._starting:
            if not self._child:
                setup = replace(self._setup, wants_history=not self.events)
                self._child = await ChildAgent.start([f"--draft={self.name}"], self._project, setup, self.callbacks)
                self._child.on_status = self._set_status
                self._following = asyncio.create_task(self._follow(self._child))
            return self._child

    async def send(self, text: str, attachments: Sequence[Attachment] = (), *, is_task: bool = False) -> None:
        """Start a turn, steer the running one, or run a slash command. A task always ends with a result."""
        if is_task:
            self.is_working = True
            self._has_result.clear()
            self.on_change()
        (await self.start()).send(text, attachments, wants_result=is_task)

    async def wait(self) -> Result:
        """Wait for the result of the task."""
        await self._has_result.wait()
        assert self.result
        return self.result

    def interrupt(self) -> None:
        """Stop its turn."""
        if self._child:
            self._child.interrupt()

    async def close(self) -> None:
        """End its process. The draft and its session stay."""
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def _follow(self, child: ChildAgent) -> None:
        ending = Result("interrupted", "", "", error="Interrupted.", draft=self.name)
        try:
            async for event in child.events():
                self._add(event)
        except PygentError as error:
            self.is_working = True  # So that the failure is reported.
            ending = Result("failed", "", "", error=explain(error), draft=self.name)
        finally:
            self._child = None
            await child.close()
            if self.is_working:
                self._add(ending)

    def _add(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, SessionStarted):
            self.is_working = True
            self._has_result.clear()
        elif isinstance(event, Result):
            self.is_working = False
            self.result = event
            self._has_result.set()
        for listener in list(self.listeners):
            listener(event)
        if isinstance(event, SessionStarted | Result):
            self.on_change()

    def _set_status(self, status: AgentStatus) -> None:
        self.status = status
        self.on_change()
