"""Offers each model the editing tools that it was trained on."""

import re

from pygent.core.parts import Feature, Turn

PATCH_TOOLS = ("apply_patch",)
REPLACE_TOOLS = ("edit_file", "create_file")
_TRAINED_ON_PATCHES = re.compile(r"(^|[/.])gpt-(?![34]|oss)")


class EditingTools(Feature):
    """Declares `apply_patch` to OpenAI's recent models, and `edit_file` to all others. Any model can call either."""

    async def before_turn(self, turn: Turn) -> None:
        """Load the model's tools. `StablePrompt` then restores any others that the session has declared."""
        tools = self.parts.tools
        wants_patches = _TRAINED_ON_PATCHES.search(self.parts.provider.model) and tools.find("apply_patch")
        for name in filter(tools.find, PATCH_TOOLS if wants_patches else REPLACE_TOOLS):
            tools.load(name)
        for name in REPLACE_TOOLS if wants_patches else ():
            tools.unload(name)
