"""Translates the placeholders in other agents' slash commands and skills."""

import re
from pathlib import Path

from pygent.messages import Json

# The keys that change what Claude Code does. The others, such as `argument-hint` and `license`, only describe.
_UNSUPPORTED = ("allowed-tools", "disallowed-tools", "model", "effort", "context", "agent", "hooks", "paths")
_INLINE_COMMAND = re.compile(r"(?<!\S)!(`[^`\n]+`)")
_COMMAND_BLOCK = re.compile(r"(?m)^```![ \t]*$")


def translate(body: str, fields: Json, path: Path, root: Path) -> str:
    """Return the text with pygent's placeholders.

    A command that Claude Code would run while it expands the text is left to the model, so that it needs permission.
    """
    body = body.replace("${CLAUDE_SKILL_DIR}", str(path.parent)).replace("${CLAUDE_PROJECT_DIR}", str(root))
    body = _INLINE_COMMAND.sub(r"[run \1 and use its output here]", body)
    body = _COMMAND_BLOCK.sub("Run this and use its output here:\n```", body)
    names = re.findall(r"[\w-]+", str(fields.get("arguments") or ""))
    # `$1` is the second word in today's Claude Code, but the first in earlier versions and in Codex.
    if path.name != "SKILL.md" and re.search(r"\$0(?![\w.])|\$0\.(?!\d)", body):
        body = re.sub(r"\$(\d)\b", r"$ARGUMENTS[\1]", body)
    for position, name in enumerate(names):
        body = re.sub(rf"\${re.escape(name)}\b", f"$ARGUMENTS[{position}]", body)
    return body


def unsupported(fields: Json) -> tuple[str, ...]:
    """Return the front matter keys that pygent does not act on."""
    return tuple(f"`{key}`" for key in _UNSUPPORTED if key in fields)
