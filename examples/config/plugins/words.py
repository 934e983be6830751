"""A plugin with a tool, a slash command and a hook."""

from typing import Any

from pygent.extensions import BlockedError, command, hook
from pygent.tools import ReadPath, ToolContext, ToolRisk, tool


@tool(risk=ToolRisk.LOW)
def count_words(path: ReadPath, context: ToolContext) -> int:
    """Count the words in a file."""
    return len(context.workspace.resolve(path).read_text().split())


@command("shorten")
def shorten(text: str) -> str:
    """Have a file made shorter."""
    return f"Halve the words in {text}, and lose no fact."


@hook("before_tool", match="edit_file|create_file")
def guard_lock_files(event: dict[str, Any]) -> None:
    """Keep the model out of lock files."""
    if any(path.endswith(".lock") for path in event["paths"]):
        raise BlockedError("Lock files are generated. Change the manifest instead.")
