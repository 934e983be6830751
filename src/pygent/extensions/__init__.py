"""Ways to extend pygent: plugins, hooks, skills, slash commands, sub-agents and MCP servers."""

from pygent.extensions.decorators import BlockedError, command, hook

__all__ = ["BlockedError", "command", "hook"]
