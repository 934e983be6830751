"""Named sub-agents: Markdown files with a prompt, tools and a model."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pygent.config.settings import Settings
from pygent.context.documents import Document, document_folders, find_documents
from pygent.errors import UsageError, did_you_mean

SHIPPED = Path(__file__).with_name("agents")
_KEYS = ("name", "description", "tools", "model", "read_only")


@dataclass(frozen=True)
class Role:
    """A sub-agent's definition. Without `tools` or `model`, it inherits its parent's."""

    summary: str = ""
    prompt: str = ""
    tools: tuple[str, ...] | None = None
    model: str | None = None
    read_only: bool = False

    def has(self, tool: str) -> bool:
        """Return whether it inherits one of its parent's tools."""
        return self.tools is None or any(fnmatchcase(tool, pattern) for pattern in self.tools)


def find_roles(settings: Settings, warn: Callable[[str], None]) -> dict[str, Role]:
    """Return the roles by name: pygent's own, the user's and the project's, where a later one wins."""
    roles = {}
    for name, document in find_documents(
        settings, [SHIPPED, *document_folders(settings, "agents")], "*.md", warn
    ).items():
        try:
            roles[name] = _role(document, settings, warn)
        except UsageError as error:
            warn(f"Skipped {document.path}: {error}")
    return roles


def _role(document: Document, settings: Settings, warn: Callable[[str], None]) -> Role:
    fields = document.fields
    for key in fields:
        if key not in _KEYS:  # A misspelt `read_only` must not give a sub-agent that writes.
            raise UsageError(f'unknown key "{key}".{did_you_mean(key, _KEYS)}')
    if str(fields.get("read_only", "false")).lower() not in ("true", "false"):
        raise UsageError("read_only must be true or false.")
    tools = tuple(re.findall(r"[\w*?-]+", str(fields["tools"]))) if "tools" in fields else None
    model = None if fields.get("model") in (None, "", "inherit") else str(fields["model"])
    if model not in (None, "light") and document.in_project and not settings.provenance.trusted:
        warn(f"{document.path}: its model is not used until you run `pygent trust`.")
        model = None
    return Role(document.summary, document.body, tools, model, document.flag("read_only"))
