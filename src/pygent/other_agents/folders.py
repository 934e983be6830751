"""Where other agents keep their files."""

import os
from pathlib import Path


def claude_folder() -> Path:
    """The user's Claude Code folder."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def codex_folder() -> Path:
    """The user's Codex folder."""
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def user_document_folders(kind: str) -> list[Path]:
    """The folders that hold the user's own `skills`, `commands` or `agents`. A later one wins."""
    codex = {"skills": [codex_folder() / "skills"], "commands": [codex_folder() / "prompts"]}
    return [*codex.get(kind, ()), Path.home() / ".cursor" / kind, claude_folder() / kind]


def project_document_folders(root: Path, kind: str) -> list[Path]:
    """The folders that hold a project's `skills`, `commands` or `agents`. A later one wins."""
    codex = [root / ".codex" / kind] if kind == "skills" else []
    return [*codex, root / ".cursor" / kind, root / ".claude" / kind]


def display_name(path: Path, root: Path) -> str:
    """A path as the user would write it: relative in the project, and with `~` for the home folder."""
    if path.is_relative_to(root) and root != Path.home():
        return str(path.relative_to(root))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
