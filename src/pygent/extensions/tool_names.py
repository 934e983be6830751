"""Finds tools that a hook or a sub-agent names but that do not exist."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pygent.core.parts import AgentContext
from pygent.errors import did_you_mean


def unknown_tool(parts: AgentContext, owner: str, names: Iterable[str]) -> str | None:
    """Describe the first unknown name. Patterns, disabled tools and MCP tools, which load later, are skipped."""
    for name in names:
        excused = "__" in name or any(fnmatchcase(name, pattern) for pattern in parts.settings.tools.disabled)
        if re.fullmatch(r"[\w-]+", name) and not excused and not parts.tools.find(name):
            hint = did_you_mean(name, [tool.name for tool in parts.tools])
            hint = hint if "Did you mean" in hint else " `pygent tools` lists the tools."
            return f'{owner} names the tool "{name}", which does not exist.{hint}'
    return None
