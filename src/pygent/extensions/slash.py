"""The slash commands of files, plugins and servers, for a front end that gets a task as plain text."""

import re

from pygent.core.agent import BaseAgent
from pygent.extensions.mcp.feature import MCP


def split_command(line: str) -> tuple[str, str] | None:
    """A command's name and the text after it, if the line has that form."""
    found = re.fullmatch(r"/([\w:.-]+)(?:\s+(.*))?", line, re.DOTALL)
    return (found[1], found[2] or "") if found else None


async def expand_command(agent: BaseAgent, task: str) -> str | None:
    """What a slash command makes of the task, or None if it has nothing for the model.

    Any other task stays as it is, also one that starts with a path.
    """
    if not (typed := split_command(task)):
        return task
    name, text = typed
    await agent.open()
    await agent.parts.feature(MCP).await_prompts(name)
    command = agent.parts.commands.get(name)
    return await command.expand(text) if command else task
