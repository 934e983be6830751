"""Translates the front matter of Claude Code's and Cursor's sub-agents into pygent's."""

import re

from pygent.messages import Json
from pygent.other_agents.tool_names import own_tool_names

# Claude Code's built-in sub-agents, which its commands refer to. None is a sub-agent with its parent's tools.
BUILT_IN = {"general-purpose": None, "Explore": "explorer", "Plan": "explorer"}

_RENAMED = {"disallowedTools": "disallowed_tools", "readonly": "read_only", "maxTurns": "max_steps"}
_ONLY_FOR_DISPLAY = ("color",)
# An alias never selects another provider: the user chose where their code goes, and may have no key for any other.
_MODEL_ALIASES = {"haiku": "light", "fast": "light", "sonnet": "inherit", "opus": "inherit", "fable": "inherit"}
_TOOL = re.compile(r"([\w*?-]+)(\([^)]*\))?")


def translate(fields: Json, *, is_foreign: bool) -> tuple[Json, list[str]]:
    """Return the fields with pygent's keys, tools and models, and a list of what is lost.

    Args:
        fields: The front matter. Pygent's own keys and values are kept.
        is_foreign: Whether the file is in another agent's folder, where no name is meant as pygent's or litellm's.
    """
    own = {_RENAMED.get(key, key): value for key, value in fields.items() if key not in _ONLY_FOR_DISPLAY}
    lost: list[str] = []
    if own.get("permissionMode") == "plan":
        del own["permissionMode"]
        own["read_only"] = "true"
    if model := str(own.get("model") or ""):
        family = next((word for word in re.findall(r"[a-z]+", model.lower()) if word in _MODEL_ALIASES), None)
        is_alias = model.lower().removesuffix("[1m]") in _MODEL_ALIASES
        if family and (is_alias or (is_foreign and "/" not in model)):
            own["model"] = _MODEL_ALIASES[family]
        elif is_foreign and "/" not in model and model not in ("inherit", "light"):
            lost.append(f"the model {own.pop('model')}")
    if is_foreign and own.get("tools") == "":
        del own["tools"]
    for key in {"tools", "disallowed_tools"}.intersection(own):
        names: list[str] = []
        for name, limit in _TOOL.findall(str(own[key])):
            translated = own_tool_names(name)
            names += translated or [name]
            if limit:
                lost.append(f"the pattern in {name}{limit}, so `{key}` covers the whole tool")
        own[key] = list(dict.fromkeys(names))
    return own, lost


def untranslated_tools(fields: Json) -> list[str]:
    """Return the tools that the front matter lists and that are not Claude Code's."""
    return [name for name, _ in _TOOL.findall(str(fields.get("tools", ""))) if not own_tool_names(name)]
