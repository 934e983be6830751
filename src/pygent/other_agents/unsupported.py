"""Names what a project keeps for other agents and pygent does not use."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pygent.messages import printable
from pygent.other_agents.claude_settings import ImportedSettings

_USE_RULES = "Write its restrictions as rules under [permissions]"
_USE_HOOKS = "Write its hooks under [[hooks]]"
_IMPORT_SERVERS = "`pygent mcp import` copies its MCP servers"
_FILES = {
    ".codex/config.toml": _IMPORT_SERVERS,
    ".codex/rules": _USE_RULES,
    ".codex/hooks.json": _USE_HOOKS,
    ".codex/agents": "Put sub-agents in .pygent/agents",
    ".cursor/mcp.json": _IMPORT_SERVERS,
    ".cursor/cli.json": _USE_RULES,
    ".cursor/hooks.json": _USE_HOOKS,
    ".cursorignore": _USE_RULES,
    ".github/agents": "Put sub-agents in .pygent/agents",
    ".github/hooks": _USE_HOOKS,
    ".github/prompts": "Put commands in .pygent/commands",
    ".vscode/mcp.json": _IMPORT_SERVERS,
}


def unsupported(root: Path, settings: Iterable[ImportedSettings]) -> Iterator[str]:
    """One sentence for each file that is not used, or not all of it."""
    for file in settings:
        if file.unsupported:
            yield printable(f"Not used in {file.name}: {', '.join(file.unsupported)[:1000]}.")
    for name, advice in _FILES.items():
        if os.path.exists(root / name):
            yield f"{name} is not used. {advice}."
