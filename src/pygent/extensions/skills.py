"""Skills, and slash commands from Markdown files."""

import asyncio
import re
import shlex
from functools import partial

from pygent.config.first_time import not_shown_before
from pygent.context.documents import Document, describe_unsupported
from pygent.context.skills import find_commands, find_skills, instructions
from pygent.core.parts import AgentContext, Feature, PromptCommand
from pygent.errors import ToolError, did_you_mean
from pygent.events import Notice
from pygent.messages import ToolRisk
from pygent.tools.base import Tool


class Skills(Feature):
    """Lists each skill in the prompt, and makes a slash command of each skill and command file."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        skills = find_skills(parts.settings, self._warn)
        files = find_commands(parts.settings, self._warn)
        documents = skills | files
        for name, document in documents.items():
            parts.commands[name] = PromptCommand(name, document.summary, partial(_expand, document))
        unsupported = describe_unsupported(documents.values(), "commands and skills")
        for text in not_shown_before(parts.settings.root, unsupported):
            self._warn(text)
        self._skills = {name: skill for name, skill in skills.items() if not skill.flag("disable-model-invocation")}
        if self._skills:
            parts.tools.add(Tool(self._read, "skill", risk=ToolRisk.LOW))

    def prompt(self) -> str:
        """Return one line for each skill."""
        if not self.parts.tools.find("skill") or not self._skills:
            return ""
        lines = (f"- {name}: {skill.summary}" for name, skill in self._skills.items())
        return "\n".join(["Skills. When one fits the task, read it first with `skill`:", *lines])

    def _read(self, name: str) -> str:
        """Get a skill's instructions."""
        if name not in self._skills:
            raise ToolError(f'There is no skill "{name}".{did_you_mean(name, self._skills)}')
        return instructions(self._skills[name])

    def _warn(self, text: str) -> None:
        self.parts.emit(Notice(text, "warning"))


def split_words(text: str) -> list[str]:
    """Split the text after a slash command into words. Quotes group words, but a lone apostrophe is literal."""
    try:
        return shlex.split(text.replace("\\", "\\\\"))
    except ValueError:
        return text.split()


async def _expand(document: Document, text: str) -> str:
    """Replace `$ARGUMENTS` with the user's text, and `$1` or `$ARGUMENTS[0]` with a word. With none, append it."""
    is_skill = document.path.name == "SKILL.md"
    template = await asyncio.to_thread(instructions, document) if is_skill else document.body
    values = {"ARGUMENTS": text}
    for position, word in enumerate(split_words(text)):
        values[str(position + 1)] = values[f"ARGUMENTS[{position}]"] = word
    # A skill's `$1` belongs to the shell examples in it.
    places = r"\$(ARGUMENTS\[\d+\]|ARGUMENTS\b" + (")" if is_skill else r"|[1-9]\b)")
    filled, count = re.subn(places, lambda place: values.get(place[1], ""), template)
    return filled if count else f"{template}\n\n{text}".strip()
