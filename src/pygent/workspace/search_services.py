"""Searches the web through SearXNG or Brave. Slow to import."""

import html
import json
import re
from dataclasses import dataclass, field
from urllib.parse import urlencode

from pygent.config.settings import Settings
from pygent.errors import ToolError
from pygent.messages import Json
from pygent.workspace import web

BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
MAX_RESULTS = 8


@dataclass(frozen=True)
class SearchService:
    """A search API. `advice` says what to check when it fails."""

    url: str
    advice: str
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    parameters: dict[str, str] = field(default_factory=dict)

    async def search(self, query: str) -> str:
        """Return the title, address and excerpt of the first results."""
        url = f"{self.url}?{urlencode({'q': query, **self.parameters})}"
        page = await web.fetch(url, "GET", {"Accept": "application/json", **self.headers}, None)
        try:
            answer = json.loads(page.text)
            results = list(map(_describe, answer.get("web", answer).get("results", [])[:MAX_RESULTS]))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ToolError(f"The search failed: {page.text[:200]}\n{self.advice}") from None
        return "\n\n".join(results) or "The search found nothing. Try other words."


def configured_service(settings: Settings) -> SearchService | None:
    """Return the search service that the user set up, if any."""
    if url := settings.web_search.searxng_url:
        advice = "Check web_search.searxng_url, and that the server's search.formats has json."
        return SearchService(f"{url.rstrip('/').removesuffix('/search')}/search", advice, parameters={"format": "json"})
    if key := settings.provenance.variables.get("BRAVE_API_KEY"):
        return SearchService(BRAVE_URL, "Check BRAVE_API_KEY.", {"X-Subscription-Token": key.strip()})
    return None


def _describe(result: Json) -> str:
    excerpt = result.get("content") or result.get("description")
    return f"{_plain(result['title'])}\n{result['url']}\n{_plain(excerpt)}"


def _plain(text: str | None) -> str:
    return " ".join(html.unescape(re.sub(r"</?(strong|b|em)>", "", text or "")).split())
