"""The tool that fetches URLs."""

import asyncio
from importlib import import_module
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, WithJsonSchema

from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"], BeforeValidator(lambda word: str(word).upper())
]
Body = Annotated[Any, WithJsonSchema({"type": "string"})]  # Models send JSON as an object too.


async def _assess(arguments: Json, _context: ToolContext) -> Assessment:
    web = await asyncio.to_thread(import_module, "pygent.workspace.web")  # This import would block the event loop.
    return Assessment(ToolRisk.HIGH, (Effect("web", web.address(arguments["url"]).raw_host.decode()),))


@tool(assessor=_assess, reads_only=lambda arguments: arguments.get("method") in (None, "GET"), deferred=True)
async def web_fetch(
    url: str, method: Method = "GET", headers: dict[str, str] | None = None, body: Body = None
) -> ToolResult:
    """Fetch a URL over HTTP: a web page or documentation as Markdown, or a request to a JSON API."""
    from pygent.workspace import web

    page = await web.fetch(url, method, headers or {}, body)
    return ToolResult(page.text, page.ok)
