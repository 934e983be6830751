"""The slash commands of files, plugins and servers, for a front end that gets a task as plain text."""

import re

from pygent.core.agent import BaseAgent
from pygent.extensions.mcp.feature import MCP


async def expand_command(agent: BaseAgent, task: str) -> str | None:
    """What a slash command makes of the task, or None if it has nothing for the model.

    Any other task stays as it is, also one that starts with a path.
    """
    if not (typed := re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", task, re.DOTALL)):
        return task
    await agent.open()
    await agent.parts.feature(MCP).await_prompts(typed[1])
    command = agent.parts.commands.get(typed[1])
    return await command.expand(typed[2] or "") if command else task
