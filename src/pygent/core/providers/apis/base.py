"""The interface between `LLMProvider` and a model API."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass

from pygent.config.settings import EFFORTS, Effort
from pygent.core.providers.base import Request
from pygent.core.providers.catalog import ModelInfo
from pygent.core.providers.compat import Compat
from pygent.core.providers.endpoints import Endpoint
from pygent.core.providers.replies import PartialReply
from pygent.events import Event
from pygent.messages import Json


@dataclass(frozen=True)
class ModelProfile:
    """How to call one model: what it supports, what its server accepts, and the user's settings for it."""

    info: ModelInfo
    compat: Compat
    max_tokens: int | None = None
    temperature: float | None = None

    def effort(self, request: Request, api_levels: Sequence[Effort] = EFFORTS) -> Effort | None:
        """The level nearest to the requested one that both the model and its API have, or None to send none."""
        if not (request.effort and self.info.supports_reasoning):
            return None
        levels = [level for level in api_levels if level in (self.info.effort_levels or EFFORTS)] or api_levels
        wanted = EFFORTS.index(request.effort)
        return min(reversed(levels), key=lambda level: abs(EFFORTS.index(level) - wanted))  # A tie rounds up.

    def parameters(self, **values: object) -> Json:
        """The given request parameters, without those that are None or that the server has refused."""
        return {name: value for name, value in values.items() if value is not None and name not in self.compat.omitted}


class ModelAPI(ABC):
    """One way of talking to a model's server.

    Attributes:
        pauses_mid_reply: Whether a healthy server can be silent for minutes, as one that sends calls only whole is.
        web_search_vendors: The vendors whose own web search this API can use.
    """

    pauses_mid_reply = False
    web_search_vendors: tuple[str, ...] = ()

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @abstractmethod
    def stream(self, request: Request, profile: ModelProfile, reply: PartialReply) -> AsyncGenerator[Event | None]:
        """Send the request once and fill in `reply`. Yield the events to show, and None whenever bytes arrive."""

    @abstractmethod
    async def close(self) -> None:
        """Close the connections."""

    def has_web_search(self) -> bool:
        """Return whether the server is its vendor's, and so can search the web."""
        return self.endpoint.vendor in self.web_search_vendors

    async def describe(self, info: ModelInfo) -> ModelInfo | None:
        """Add what the server says about the model to what is known. None means that it could not be asked."""
        return info

    async def list_models(self) -> list[str]:
        """The names of the server's models. Raises a `ProviderError` if it does not list them."""
        return []

    async def wait_until_ready(self, timeout: float) -> bool:
        """Wait for any slow set-up, and return whether it is done."""
        return True

    def warm(self) -> None:  # noqa: B027
        """Begin any slow set-up in the background."""
