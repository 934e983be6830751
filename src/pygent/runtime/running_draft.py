"""A draft in which a child pygent works while this one continues."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from pygent.errors import PygentError, explain
from pygent.events import Event, Result, SessionStarted
from pygent.runtime.channel import Setup
from pygent.runtime.child import Callbacks, ChildAgent


class RunningDraft:
    """The conversation with a draft's agent. Its process starts with the first message, and again after a crash.

    Attributes:
        callbacks: Who answers its requests. Set them before the first message.
        events: All that has happened in it.
        listeners: Each is called with every new event.
        is_working: Whether a turn is running.
        model: The model that it last used.
        result: How its latest turn ended.
    """

    def __init__(self, name: str, project: Path, setup: Setup, callbacks: Callbacks) -> None:
        self.name = name
        self.callbacks = callbacks
        self.events: list[Event] = []
        self.listeners: list[Callable[[Event], None]] = []
        self.is_working = False
        self.model = setup.model or ""
        self.result: Result | None = None
        self._project = project
        self._setup = setup
        self._child: ChildAgent | None = None
        self._following: asyncio.Task[None] | None = None
        self._starting = asyncio.Lock()
        self._has_result = asyncio.Event()

    async def send(self, text: str, *, is_task: bool = False) -> None:
        """Start a turn, steer the running one, or run a slash command. A task always ends with a result."""
        if is_task:
            self.is_working = True
            self._has_result.clear()
        async with self._starting:
            if not self._child:
                self._child = await ChildAgent.start(
                    [f"--draft={self.name}"], self._project, self._setup, self.callbacks
                )
                self._following = asyncio.create_task(self._follow(self._child))
        self._child.send(text, wants_result=is_task)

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
            self.model = event.model
            self._has_result.clear()
        elif isinstance(event, Result):
            self.is_working = False
            self.result = event
            self._has_result.set()
        for listener in list(self.listeners):
            listener(event)
