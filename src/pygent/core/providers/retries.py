"""Timeouts, retries and rate limits."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pygent.core.providers.failures import RetryableError


@dataclass(frozen=True)
class RetryPolicy:
    """How often to retry a request, and how long to wait. Times are in seconds.

    Attributes:
        max_retries: How often a request is sent again.
        base_delay: The wait before the first retry. It doubles with each retry.
        max_delay: A server that asks for a longer wait counts as down.
        first_token_timeout: A local model can take minutes to load and to read a prompt.
        idle_timeout: The longest silence inside a reply. It doubles after each timeout.
        import_notice_delay: After this long, the user is told that litellm is still being imported.
    """

    max_retries: int = 6
    base_delay: float = 0.5
    max_delay: float = 300
    first_token_timeout: float = 1800
    idle_timeout: float = 120
    import_notice_delay: float = 2

    def delay(self, error: RetryableError, earlier: Sequence[RetryableError]) -> float | None:
        """The wait before the next attempt, or None to give up."""
        same_kind = sum(other.max_retries == error.max_retries for other in earlier)
        if len(earlier) >= self.max_retries or (error.max_retries is not None and same_kind >= error.max_retries):
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= self.max_delay else None
        jitter = random.uniform(1, 1.25)  # Agents that fail together should not retry together.
        return round(self.base_delay * 2.0 ** len(earlier) * jitter, 2)


class RateLimiter:
    """Spaces requests evenly."""

    def __init__(self, per_minute: float) -> None:
        self._interval = 60 / per_minute
        self._last = float("-inf")

    def acquire(self) -> float:
        """Take the next slot and return 0, or return the seconds to wait before trying again."""
        now = time.monotonic()
        if now < self._last + self._interval:
            return self._last + self._interval - now
        self._last = now
        return 0


@cache
def limiter_for(server: str, per_minute: float) -> RateLimiter:
    """The rate limiter that all agents in this process share for a server."""
    return RateLimiter(per_minute)
