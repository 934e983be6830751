"""Warns about tools that a hook or a sub-agent names but that do not exist, such as another agent's `Bash`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pygent.core.parts import AgentContext
from pygent.errors import did_you_mean
from pygent.events import Notice


def warn_of_unknown(parts: AgentContext, owner: str, names: Iterable[str]) -> None:
    """Warn about the first unknown name. Patterns, disabled tools and MCP tools, which load later, are skipped."""
    for name in names:
        excused = "__" in name or any(fnmatchcase(name, pattern) for pattern in parts.settings.tools.disabled)
        if re.fullmatch(r"[\w-]+", name) and not excused and not parts.tools.find(name):
            hint = did_you_mean(name, [tool.name for tool in parts.tools])
            parts.emit(Notice(f'{owner} names the tool "{name}", which does not exist.{hint}', "warning"))
            return
