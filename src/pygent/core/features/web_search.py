"""The `web_search` tool: through a configured search service, or else the model vendor's own search."""

import asyncio
from collections.abc import Iterator
from importlib import import_module
from urllib.parse import urlsplit

from pygent.core.parts import AgentContext, Feature, Turn
from pygent.core.providers.base import Request
from pygent.errors import ProviderError, ToolError
from pygent.messages import AssistantMessage, Json, SystemMessage, ToolRisk, UserMessage
from pygent.tools.base import Tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import Assessment, Effect

MAX_SOURCES = 10
INSTRUCTIONS = "Search the web for the user's query. Report what the sources say, briefly and exactly."
HOW_TO_SET_UP = (
    "Web search is not set up, and this model has no search of its own. The user can set BRAVE_API_KEY, or "
    "web_search.searxng_url in pygent's config. If you know the page, use web_fetch."
)


class WebSearch(Feature):
    """Adds the tool. The vendor's search is one more request to the model, which is charged to the turn."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._turn = Turn()
        parts.tools.add(Tool(self._search, "web_search", assessor=self._assess, reads_only=bool, deferred=True))

    async def before_turn(self, turn: Turn) -> None:
        """Remember the turn."""
        self._turn = turn

    async def _assess(self, _arguments: Json, context: ToolContext) -> Assessment:
        services = await asyncio.to_thread(import_module, "pygent.workspace.search_services")
        service = services.configured_service(context.settings)
        host = urlsplit(service.url).hostname if service else self.parts.provider.web_search_host
        if not host:
            raise ToolError(HOW_TO_SET_UP)
        return Assessment(ToolRisk.HIGH, (Effect("web", host),))

    async def _search(self, query: str, context: ToolContext) -> str:
        """Search the web, for documentation, releases or an error message."""
        from pygent.workspace.search_services import configured_service

        if not query.strip():
            raise ToolError("The query is empty. Say what to search for.")
        if service := configured_service(context.settings):
            return await service.search(query)
        request = Request([SystemMessage(INSTRUCTIONS), UserMessage(query)], effort="low", web_search=True)
        try:
            replies = [item async for item in self.parts.provider.stream(request) if isinstance(item, AssistantMessage)]
        except ProviderError as error:
            raise ToolError(f"The search failed. {error}") from None
        self._turn.usage += replies[-1].usage
        sources = dict(_sources(replies[-1].provider_data))
        if not sources:  # The text would then come from the model's memory.
            return "The search found nothing. Try other words."
        listed = [f"- {title}: {url}" for url, title in sources.items()]
        return "\n".join([replies[-1].text, "", "Sources:", *listed[:MAX_SOURCES]])


def _sources(value: object) -> Iterator[tuple[str, str]]:
    """Yield the address and title of each page that a reply cites. Each API nests them differently."""
    if isinstance(value, dict):
        if isinstance(url := value.get("url") or value.get("uri"), str):
            yield url, str(value.get("title") or "")
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _sources(item)
