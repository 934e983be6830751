"""Makes a server's lists of tools and prompts usable: one bad item costs only itself, and long texts are cut."""

import json
from typing import Any

from mcp_types.methods import validate_server_result

from pygent.messages import Json

MAX_DESCRIPTION = 2048
MAX_SCHEMA = 30_000
LISTS = {"tools/list": "tools", "prompts/list": "prompts"}


def usable_page(method: str, version: str, page: Json) -> tuple[Json, list[str]]:
    """Return one page of a list without the items that cannot be used, and a description of each of those."""
    key = LISTS[method]
    if not isinstance(page.get(key), list):
        return page, []
    validate_server_result(method, version, page | {key: []})
    items = []
    skipped = []
    for item in page[key]:
        try:
            usable = _usable_tool(item) if key == "tools" and isinstance(item, dict) else item
            validate_server_result(method, version, page | {key: [usable]})
            items.append(usable)
        except (ValueError, RecursionError) as error:
            name = str(item.get("name", "with no name") if isinstance(item, dict) else item)[:100]
            reason = error if isinstance(error, _TooLargeError) else "it does not follow the specification"
            skipped.append(f"the {key[:-1]} {name}, because {reason}")
    return page | {key: items}, skipped


def shorten(text: str, limit: int) -> str:
    """Cut a text to a number of characters, and mark the cut."""
    return text if len(text) <= limit else f"{text[:limit]}…"


class _TooLargeError(ValueError):
    """A tool's schema would take up too much of each request."""


def _usable_tool(tool: Json) -> Json:
    schema = tool.get("inputSchema") or {}
    if not isinstance(schema, dict):
        return tool
    if isinstance(tool.get("description"), str):
        tool = tool | {"description": shorten(tool["description"], MAX_DESCRIPTION)}
    for limit in (MAX_DESCRIPTION, 200, 20):
        short = {"type": "object"} | _with_short_descriptions(schema, limit)
        if len(json.dumps(short, ensure_ascii=False)) <= MAX_SCHEMA:
            return tool | {"inputSchema": short}
    raise _TooLargeError(f"its inputSchema has more than {MAX_SCHEMA:,} characters")


def _with_short_descriptions(value: Any, limit: int, key: str = "") -> Any:
    match value:
        case dict():
            return {name: _with_short_descriptions(item, limit, name) for name, item in value.items()}
        case list():
            return [_with_short_descriptions(item, limit) for item in value]
        case str() if key == "description":
            return shorten(value, limit)
    return value
