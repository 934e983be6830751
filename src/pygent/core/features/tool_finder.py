"""Keeps rarely used tools out of each request until the model asks for them."""

import re

from pygent.core.parts import Feature
from pygent.errors import ToolError
from pygent.messages import ToolRisk
from pygent.tools.base import Tool, tool

MAX_LOADED = 8
_FILLER = {"a", "an", "and", "for", "in", "of", "on", "or", "the", "to", "tool", "with"}


class ToolFinder(Feature):
    """Lists the deferred tools in the prompt, and loads those that match a query."""

    def prompt(self) -> str:
        """List each deferred tool by name, and each group of them in a line, whether or not they are loaded."""
        tools = self.parts.tools
        names = [tool.name for tool in tools if tool.deferred and tool.source not in tools.groups]
        if not tools.find("find_tools") or not (names or tools.groups):
            return ""
        return "\n".join([f"More tools, which find_tools loads: {', '.join(names)}", *tools.groups.values()])

    @tool(risk=ToolRisk.LOW)
    async def find_tools(self, query: str) -> str:
        """Load more tools, by name or keywords."""
        deferred = [tool for tool in self.parts.tools if tool.deferred]
        named = set(re.findall(r"[\w.-]+", query.lower()))
        words = _words(query) - _FILLER
        scores = {tool.name: _score(tool, words) for tool in deferred}
        floor = max(1, max(scores.values(), default=0) / 2)
        exact = [tool for tool in deferred if tool.name.lower() in named]
        near = sorted((tool for tool in deferred if scores[tool.name] >= floor), key=lambda tool: -scores[tool.name])
        # A query that holds only tool names means those tools, not all that share a word with them.
        found = exact if len(exact) == len(named) else exact + [tool for tool in near if tool not in exact]
        if not found:
            raise ToolError(f"No tool matches. There are: {', '.join(scores) or 'no more'}.")
        count = max(MAX_LOADED, len(exact))
        for match in found[:count]:
            self.parts.tools.load(match.name)
        lines = [f"{match.name}: {_description(match)[:200]}" for match in found[:count]]
        if rest := found[count:]:
            lines.append(f"Not loaded; ask for them by name: {', '.join(match.name for match in rest)}")
        return "\n".join(["Loaded:", *lines])


def _description(tool: Tool) -> str:
    return " ".join(tool.spec["function"]["description"].split())


def _score(tool: Tool, words: set[str]) -> int:
    name = _words(tool.name)
    source = _words(tool.source)
    description = _words(_description(tool))
    return 3 * len(words & name) + 2 * len(words & source) + len(words & description)


def _words(text: str) -> set[str]:
    """Split prose, snake_case or camelCase into words, with plurals made singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", spaced)}
