"""The registry of one agent's tools."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from pygent.errors import ToolError, UsageError, did_you_mean
from pygent.messages import Json
from pygent.tools.base import Tool


def tools_in(source: object) -> list[Tool]:
    """Return the tool itself, or the tools that a module or an object holds."""
    if isinstance(source, Tool):
        return [source]
    members: dict[str, object] = {}
    for holder in (*reversed((source if isinstance(source, type) else type(source)).__mro__), source):
        members |= getattr(holder, "__dict__", {})  # Not getattr for each name, which would run properties.
    return [getattr(source, name) for name in sorted(members) if isinstance(members[name], Tool)]


class Registry:
    """Tools by name, in a stable order.

    Attributes:
        groups: For each source whose deferred tools are not named one by one, the line that describes them.
    """

    def __init__(self, disabled: Sequence[str] = ()) -> None:
        self.groups: dict[str, str] = {}
        self._disabled = disabled
        self._tools: dict[str, Tool] = {}
        self._loaded: dict[str, Json | None] = {}  # Each tool's description, cached when it is first needed.

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def add(self, tool: Tool) -> None:
        """Offer a tool to the model, unless the user disabled it."""
        if self._is_disabled(tool.name):
            return
        if self._tools.setdefault(tool.name, tool) is not tool:
            raise UsageError(f'Two tools are named "{tool.name}". Rename one with @tool(name=...).')
        if not tool.deferred:
            self.load(tool.name)

    def remove(self, name: str) -> None:
        """Withdraw a tool. If a request has declared it, later ones still do, so that their start stays the same."""
        self._tools.pop(name, None)
        if self._loaded.get(name) is None:
            self._loaded.pop(name, None)

    def load(self, name: str) -> None:
        """Include a tool's full description from the next request on. It can be called before that too."""
        self._loaded.setdefault(self.get(name).name)

    def unload(self, name: str) -> None:
        """Stop describing a tool. It can still be called."""
        self._loaded.pop(name, None)

    def is_loaded(self, name: str) -> bool:
        """Return whether requests describe a tool."""
        return name in self._loaded

    def restore(self, stored: Sequence[Json]) -> None:
        """Load the tools that a session had loaded, in the same order. Each has its `spec` and its `source`.

        An MCP server that is still starting has no tools yet, so their stored descriptions are used.
        """
        loaded: dict[str, Json | None] = {}
        for tool in stored:
            name = tool["spec"]["function"]["name"]
            if name in self._tools:
                loaded[name] = None
            elif tool["source"] in self.groups and not self._is_disabled(name):
                loaded[name] = tool["spec"]
        self._loaded = loaded | {name: None for name in self._loaded if name in self._tools and name not in loaded}

    def find(self, name: str) -> Tool | None:
        """Return the tool with this name, if there is one."""
        return self._tools.get(name)

    def get(self, name: str) -> Tool:
        """Return the tool with this name, or raise a `ToolError` that suggests the closest name."""
        if tool := self.find(name):
            return tool
        raise ToolError(f'There is no tool "{name}".{did_you_mean(name, self._tools)}')

    def specs(self) -> list[Json]:
        """Return the descriptions of the loaded tools, for a request."""
        specs = {name: spec or self._tools[name].spec for name, spec in self._loaded.items()}
        self._loaded.update(specs)
        return list(specs.values())

    def _is_disabled(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._disabled)
