"""Offers each model the editing tools that it was trained on."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from pygent.core.parts import AgentContext, Feature, Turn

PATCH_TOOLS = ("apply_patch",)
REPLACE_TOOLS = ("edit_file", "create_file")
_ALL = (*PATCH_TOOLS, *REPLACE_TOOLS, "delete_file", "move_file")
_TRAINED_ON_PATCHES = re.compile(r"(^|[/.])gpt-(?![34]|oss)")


class EditingTools(Feature):
    """Declares `apply_patch` to OpenAI's recent models, and `edit_file` to all others. Any model can call either.

    Args:
        parts: The agent's components.
        hooked_tools: Returns, for each hook, those of some tools that it runs for.
    """

    def __init__(self, parts: AgentContext, hooked_tools: Callable[[Sequence[str]], list[set[str]]]) -> None:
        super().__init__(parts)
        self._hooked_tools = hooked_tools

    async def before_turn(self, turn: Turn) -> None:
        """Load the model's tools. `StablePrompt` then restores any others that the session has declared."""
        tools = self.parts.tools
        if self._would_bypass_settings():
            tools.remove("apply_patch")
        wants_patches = _TRAINED_ON_PATCHES.search(self.parts.provider.model) and tools.find("apply_patch")
        for name in filter(tools.find, PATCH_TOOLS if wants_patches else REPLACE_TOOLS):
            tools.load(name)
        for name in REPLACE_TOOLS if wants_patches else ():
            tools.unload(name)

    def _would_bypass_settings(self) -> bool:
        """Whether hooks, rules or `tools.disabled` name a tool whose work a patch can do, and do not name patches."""
        rules = self.parts.gate.rule_store.rules
        lists = [[rule.pattern for rule in rules(kind) if rule.kind == "tool"] for kind in ("allow", "ask", "deny")]
        named = [
            {name for name in _ALL if any(fnmatchcase(name, pattern) for pattern in patterns)}
            for patterns in (*lists, self.parts.settings.tools.disabled)
        ]
        return any(names and "apply_patch" not in names for names in (*named, *self._hooked_tools(_ALL)))
