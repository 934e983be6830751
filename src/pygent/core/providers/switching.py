"""Providers that combine others: fallbacks for a model that is down, and routing between a light and a strong one."""

import re
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pygent.core.providers import failures
from pygent.core.providers.base import Provider, Request
from pygent.errors import ContextOverflowError, ProviderError
from pygent.events import Event, Notice, Waiting
from pygent.messages import AssistantMessage, Message, ToolMessage, UserMessage

RETURN_SECONDS = 300
MAX_FAILURES = 3
MAX_WORDS = 60
MAX_FILES = 2
_HARD_WORK = re.compile(
    r"\b(refactor|(re)?design|architect|implement|debug|migrat|rewrit|optimi[sz]|investigat|review|secur|concurren)\w*",
    re.IGNORECASE,
)
_GO_AHEAD = re.compile(r"(yes|ok|okay|sure|go on|go ahead|continue|proceed|do it|try again)\b", re.IGNORECASE)


class _Group(Provider):
    """A group of providers. Its name, context window and capabilities are those of the current member."""

    def __init__(self, *members: Provider) -> None:
        self._members = members
        self._follow(members[0])

    async def prepare(self) -> None:
        await self._current.prepare()
        self._follow(self._current)

    def warm(self) -> None:
        self._current.warm()

    async def close(self) -> None:
        for member in self._members:
            await member.close()

    def _follow(self, member: Provider) -> None:
        self._current = member
        self.model = member.model
        self.context_window = member.context_window
        self.takes_images = member.takes_images
        self.web_search_host = member.web_search_host
        self.is_guided = member.is_guided

    async def _relay(self, member: Provider, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        try:
            async for item in member.stream(request):
                yield item
        finally:
            self._follow(self._current)  # It may have learned its context window.


class Fallbacks(_Group):
    """Uses the first model that works. After `RETURN_SECONDS` on a fallback, the first is tried again."""

    _left_at = 0.0

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield the reply of the first model that gives one."""
        first = self._members[0]
        if self._current is not first and time.monotonic() - self._left_at > RETURN_SECONDS:
            self._follow(first)
            yield Notice(f"Switching back to {first.model}, which may be up again.")
        others = [member for member in self._members if member is not self._current]
        while True:
            try:
                async for item in self._relay(self._current, request):
                    yield item
                return
            except ProviderError as error:
                # A wrong key on the first model is for the user to fix. On a fallback, it must not block the next one.
                passable = isinstance(error, failures.RetryableError) or self._current is not first
                if not others or not passable or isinstance(error, ContextOverflowError):
                    raise
                self._follow(others.pop(0))
                self._left_at = time.monotonic()
                yield Waiting(0, "Switching models.")
                yield Notice(f"Switching to {self.model}. {failures.reason(error)}", "warning")


def complexity(message: UserMessage) -> str:
    """Return why a request needs the strong model, or an empty string if it is simple."""
    if message.images:
        return "the request has an image"
    if len(message.text.split(maxsplit=MAX_WORDS)) > MAX_WORDS or len(message.text) > 10 * MAX_WORDS:
        return "the request is long"
    if "```" in message.text:
        return "the request contains code"
    if len(set(re.findall(r"[\w/-]{2,}\.[a-z]{1,4}\b", message.text))) > MAX_FILES:
        return "the request names several files"
    return f'the request says "{found[0]}"' if (found := _HARD_WORK.search(message.text)) else ""


@dataclass
class _Task:
    """The model that handles one user request. Holding the request keeps its `id` from being reused."""

    request: UserMessage | None
    member: Provider
    reason: str
    failures: int = 0
    judged: Message | None = None


class Router(_Group):
    """Sends summaries and simple requests to the light model, and the rest to the strong one.

    The context window and capabilities are the strong model's, since it handles whatever the light one cannot.
    """

    def __init__(self, strong: Provider, light: Provider) -> None:
        self._strong = strong
        self._light = light
        super().__init__(strong, light)
        self._tasks: dict[int, _Task] = {}  # By the request's `id`, so that each is classified only once.
        self._announced: Provider | None = None

    async def prepare(self) -> None:
        """Learn the strong model's context window and capabilities."""
        await self._strong.prepare()
        self._follow(self._current)

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield the reply of the chosen model, with a notice when that differs from the previous one."""
        if request.web_search:
            async for item in self._strong.stream(request):
                yield item
            return
        light_work = _Task(None, self._light, "summaries and exploring are light work")
        task = light_work if request.light else self._judge(request.messages)
        while True:
            if not request.light:
                self._follow(task.member)
            if task.member is not self._announced:
                self._announced = task.member
                yield Notice(f"Switching to {task.member.model}: {task.reason}.")
            try:
                async for item in self._relay(task.member, request):
                    yield item
                return
            except ProviderError as error:
                if task.member is self._strong:
                    raise
                task.member = self._strong
                task.reason = f"the light model failed. {failures.reason(error).rstrip('.')}"
                yield Waiting(0, "Switching models.")

    def _follow(self, member: Provider) -> None:
        super()._follow(self._strong)
        self._current = member
        self.model = member.model

    def _judge(self, messages: Sequence[Message]) -> _Task:
        """Return the task of the latest request, updated for the messages since the last reply."""
        requests = (m for m in reversed(messages) if isinstance(m, UserMessage) and not m.automatic)
        latest = next(requests, None)
        news = takewhile(lambda message: message.role != "assistant", reversed(messages))
        results = [message for message in news if isinstance(message, ToolMessage)]
        if not (task := self._tasks.get(id(latest))):
            task = self._tasks[id(latest)] = _Task(latest, self._strong, "the task continues")
            if latest and (reason := complexity(latest)):
                task.reason = reason
            elif latest and not results and not _GO_AHEAD.match(latest.text):
                task.member = self._light
                task.reason = "the request is simple"
            elif earlier := self._tasks.get(id(next(requests, None))):
                task.member = earlier.member
                task.failures = earlier.failures
        if results and results[0] is not task.judged:
            task.judged = results[0]
            task.failures += any(not (result.ok or result.refused) for result in results)
        if task.member is self._light and task.failures >= MAX_FAILURES:
            task.member = self._strong
            task.reason = f"{task.failures} steps of the light model failed"
        return task
