"""How long to wait: for a token, before a retry, and between requests."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pygent.core.providers.failures import OutageError


@dataclass(frozen=True)
class Patience:
    """Limits on waiting, in seconds.

    Attributes:
        retries: How often a request is sent again.
        backoff: The wait before the first retry. It doubles with each.
        longest_wait: A server that asks for more than this counts as down.
        first_token: A local model can take minutes to load and to read a prompt.
        stall: The longest silence inside a reply. It doubles after a stall: a server may hold back a long call.
        loading: After this long, a wait for the import of litellm is explained.
    """

    retries: int = 6
    backoff: float = 0.5
    longest_wait: float = 300
    first_token: float = 1800
    stall: float = 120
    loading: float = 2

    def delay(self, error: OutageError, earlier: Sequence[OutageError]) -> float | None:
        """The wait before the next try, or None to give up."""
        retried, alike = len(earlier), sum(other.retries == error.retries for other in earlier)
        if retried >= self.retries or (error.retries is not None and alike >= error.retries):
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= self.longest_wait else None
        return round(self.backoff * 2.0**retried * random.uniform(1, 1.25), 2)  # Agents that fail together spread out.


class Pace:
    """Spaces requests evenly."""

    def __init__(self, per_minute: float) -> None:
        self._gap, self._last = 60 / per_minute, float("-inf")

    def claim(self) -> float:
        """Take the next turn and return 0, or else return the seconds until it is worth asking again."""
        now = time.monotonic()
        if now < self._last + self._gap:
            return self._last + self._gap - now
        self._last = now
        return 0


@cache
def pace_of(server: str, per_minute: float) -> Pace:
    """The one pace that every agent in this process keeps with a server."""
    return Pace(per_minute)
