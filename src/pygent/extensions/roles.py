"""Named sub-agents: Markdown files with a prompt, tools and a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from pygent.config.settings import Settings
from pygent.context.documents import Document, find_documents, read_document
from pygent.errors import ToolError, UsageError, did_you_mean
from pygent.other_agents import sub_agents as other_agents

SHIPPED = Path(__file__).with_name("agents")
_KEYS = ("name", "description", "tools", "disallowed_tools", "model", "read_only", "max_steps")


@dataclass(frozen=True)
class Role:
    """A sub-agent's definition. Without `tools` or `model`, it inherits its parent's."""

    summary: str = ""
    prompt: str = ""
    tools: tuple[str, ...] | None = None
    model: str | None = None
    read_only: bool = False
    disallowed_tools: tuple[str, ...] = ()
    max_steps: int | None = None
    document: Document | None = None

    def has(self, tool: str) -> bool:
        """Return whether it inherits one of its parent's tools."""
        if any(fnmatchcase(tool, pattern) for pattern in self.disallowed_tools):
            return False
        return self.tools is None or any(fnmatchcase(tool, pattern) for pattern in self.tools)

    @property
    def tools_to_check(self) -> list[str]:
        """The tool names that may be misspelt."""
        return other_agents.untranslated_tools(self.document.fields) if self.document else []


def find_roles(settings: Settings, warn: Callable[[str], None]) -> dict[str, Role]:
    """Return the roles by name: pygent's own, the user's and the project's, where a later one wins."""
    documents = {path.stem: read_document(path) for path in sorted(SHIPPED.glob("*.md"))}
    roles = {}
    for name, document in (documents | find_documents(settings, "agents", warn)).items():
        try:
            roles[name] = _role(document, settings, warn)
        except UsageError as error:
            warn(f"Skipped {document.path}: {error}")
    return roles


def choose_role(roles: dict[str, Role], name: str | None) -> Role:
    """Return the role that the model asked for, or raise a `ToolError`. `folder:` may be left out if that is clear."""
    if name not in roles:
        in_folders = [known for known in roles if known.endswith(f":{name}")]
        name = in_folders[0] if len(in_folders) == 1 else other_agents.BUILT_IN.get(name or "", name)
    if name and name not in roles:
        raise ToolError(f'There is no sub-agent "{name}".{did_you_mean(name, roles)}')
    return roles[name] if name else Role()


def _role(document: Document, settings: Settings, warn: Callable[[str], None]) -> Role:
    fields, unsupported = other_agents.translate(document.fields, is_foreign=document.is_foreign)
    if str(fields.get("read_only", "false")).lower() not in ("true", "false"):
        raise UsageError("read_only must be true or false.")
    read_only = str(fields.get("read_only")).lower() == "true"
    for key in (key for key in fields if key not in _KEYS):
        # A misspelt `read_only` must not give a sub-agent that writes.
        if did_you_mean(key, _KEYS) == did_you_mean("read_only", _KEYS):
            warn(f'{document.path}: unknown key "{key}", so the sub-agent is read-only. Did you mean "read_only"?')
            read_only = True
        elif document.is_foreign:
            unsupported.append(f"`{key}`")
        else:
            warn(f'{document.path}: the key "{key}" is not used.{did_you_mean(key, _KEYS)}')
    max_steps = str(fields.get("max_steps") or "0")
    if not (max_steps.isascii() and max_steps.isdecimal() and len(max_steps) < 10):
        raise UsageError("its limit on steps must be a whole number.")
    model = None if fields.get("model") in (None, "", "inherit") else str(fields["model"])
    if model not in (None, "light") and document.in_project and not settings.provenance.trusted:
        warn(f"{document.path}: its model is not used until you run `pygent trust`.")
        model = None
    return Role(
        document.summary,
        document.body,
        tuple(fields["tools"]) if "tools" in fields else None,
        model,
        read_only,
        tuple(fields.get("disallowed_tools", ())),
        int(max_steps) or None,
        replace(document, unsupported=tuple(unsupported)),
    )
