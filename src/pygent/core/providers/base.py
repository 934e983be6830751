"""The interface between the agent loop and a model."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from pygent.config.settings import Effort
from pygent.core.providers.wire import from_openai
from pygent.events import Event
from pygent.messages import AssistantMessage, Json, Message
from pygent.tools.base import Tool


@dataclass(frozen=True)
class Request:
    """One request: the system message and the conversation, and the tools in OpenAI's format.

    Attributes:
        tools: Every loaded tool. Within a session, the list only grows at its end.
        light: Whether a routed light model should handle the request, such as a summary.
        effort: The reasoning effort that the user asked for, if any.
        session_id: Lets a provider send a session's requests to the same prompt cache.
        web_search: Whether the model should use its vendor's web search.
        response_schema: A JSON Schema that the server should hold the reply to.
    """

    messages: Sequence[Message]
    tools: Sequence[Json] = ()
    light: bool = False
    effort: Effort | None = None
    session_id: str = ""
    web_search: bool = False
    response_schema: Json | None = None


class Provider(ABC):
    """A model. To bring your own, subclass this and write `stream`.

    Attributes:
        model: The name that is shown and stored.
        context_window: How many tokens a request and its reply may hold, or None if that is not known.
        takes_images: Whether the model accepts images.
        web_search_host: The server that answers a request with `web_search`, or None if the model has no search.
        is_guided: Whether it is a small model that gets guided steps.
    """

    model: str = "custom"
    context_window: int | None = None
    takes_images: bool = False
    web_search_host: str | None = None
    is_guided: bool = False

    @abstractmethod
    def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Yield events as the reply arrives, and the whole reply last. Raise `ProviderError` if the request fails."""

    async def complete(
        self, messages: Sequence[Message | Json], tools: Sequence[Tool | Json] | None = None
    ) -> AssistantMessage:
        """Get one whole reply. Messages and tools are pygent's own, or in OpenAI's format."""
        request = Request(
            [from_openai(message) if isinstance(message, dict) else message for message in messages],
            [tool.spec if isinstance(tool, Tool) else tool for tool in tools or ()],
        )
        replies = [item async for item in self.stream(request) if isinstance(item, AssistantMessage)]
        return replies[-1]

    async def prepare(self) -> None:  # noqa: B027
        """Ask the server for the context window and capabilities, if needed. Called before each turn; never fails."""

    def warm(self) -> None:  # noqa: B027
        """Begin any slow set-up in the background, while the user types."""

    async def close(self) -> None:  # noqa: B027
        """Close any connections."""
