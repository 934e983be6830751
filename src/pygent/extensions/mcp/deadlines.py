"""The timeouts of one server's requests, which do not run while it makes progress or the user is being asked."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")

MAX_TIMEOUTS = 60  # Progress extends a request to at most this many times its timeout.


class Deadlines:
    """Times the requests to one server."""

    def __init__(self) -> None:
        self._restarts: list[Callable[[], None]] = []
        self._questions: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def request(self, seconds: float) -> AsyncIterator[Callable[[], None]]:
        """Time one request, which raises a `TimeoutError`. Yields a function to call when it makes progress."""
        now = asyncio.get_running_loop().time
        last_moment = 0.0

        def extend() -> None:
            if restart in self._restarts and not timeout.expired():
                timeout.reschedule(None if self._questions else min(now() + seconds, last_moment))

        def restart() -> None:
            nonlocal last_moment
            last_moment = now() + MAX_TIMEOUTS * seconds
            extend()

        async with asyncio.timeout(None) as timeout:
            self._restarts.append(restart)
            restart()
            try:
                yield extend
            finally:
                self._restarts.remove(restart)
                for question in () if self._restarts else self._questions:
                    question.cancel()

    async def wait_for_user(self, ask: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Ask the user, with the clocks stopped. Returns None if no request is waiting for the answer any more."""
        if not self._restarts:
            return None
        question = asyncio.create_task(ask())
        self._questions.add(question)
        self._restart_all()
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            self._questions.remove(question)
            self._restart_all()
        return None if question.cancelled() else question.result()

    def _restart_all(self) -> None:
        for restart in self._restarts:
            restart()
