"""The front end of a child pygent: it passes events and requests to its parent, and does what the parent sends."""

import asyncio
import itertools
import signal
import socket
from typing import Any

from pygent.core.permissions.approval import ApprovalRequest
from pygent.errors import PygentError, explain
from pygent.events import MessageSent, Notice, Result, ToolFinished, events_from_history
from pygent.prompter import Question
from pygent.runtime import Agent
from pygent.runtime.channel import Answer, Ask, Channel, Interrupt, Setup, Submit
from pygent.slash.command import TextUI
from pygent.slash.table import submit


async def serve_parent(agent: Agent, end: socket.socket, setup: Setup) -> None:
    """Work for the parent until it closes the socket."""
    channel = await Channel.open(end)
    if setup.model:
        await agent.set_model(setup.model)  # So that the session keeps it.
    if setup.wants_history:
        for message in (*events_from_history(agent.session.messages), agent.status):
            channel.send(message)
    server = _Server(agent, channel)
    agent.approval_callback = server.ask if setup.can_approve else None
    agent.question_callback = server.ask if setup.can_answer else None
    tasks = [asyncio.create_task(job) for job in (server.receive(), server.forward_events(), server.run_submissions())]
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, tasks[0].cancel)
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            if not task.cancelled():
                task.result()
    finally:
        await agent.close()


class _Server:
    def __init__(self, agent: Agent, channel: Channel) -> None:
        self._agent = agent
        self._channel = channel
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[object]] = {}
        self._submissions: asyncio.Queue[Submit] = asyncio.Queue()

    async def ask(self, request: ApprovalRequest | Question) -> Any:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        await asyncio.sleep(0)  # The call's own event goes first.
        self._channel.send(Ask(number, request))
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]
            self._channel.send(Ask(number))

    async def receive(self) -> None:
        while message := await self._channel.receive():
            match message:
                case Submit():
                    self._submissions.put_nowait(message)
                case Interrupt():
                    self._agent.interrupt()
                case Answer(number, value) if number in self._waiting and not self._waiting[number].done():
                    self._waiting[number].set_result(value)

    async def forward_events(self) -> None:
        async for event in self._agent.events():
            self._channel.send(event)
            if isinstance(event, MessageSent | ToolFinished | Result):
                self._channel.send(self._agent.status)
            if isinstance(event, Result) and self._agent.status.queued:
                self._agent.send()

    async def run_submissions(self) -> None:
        while True:
            message = await self._submissions.get()
            ui = TextUI()
            start = None
            try:
                start = await submit(self._agent, ui, message.text, message.attachments)
            except (PygentError, OSError) as error:
                ui.notify(explain(error), "error")
            for text, level in ui.messages:
                self._agent.emit(Notice(text, level))
            if start:
                self._agent.send(start.message)
            elif message.wants_result:
                self._agent.emit(ui.as_result(self._agent.session.id))
            self._channel.send(self._agent.status)
