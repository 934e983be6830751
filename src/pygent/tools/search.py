"""Tools that find files and text."""

from itertools import islice

from pygent.messages import ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import ReadPath
from pygent.workspace import listing
from pygent.workspace.search import matching_lines

MAX_FILES = 300
MAX_MATCHES = 100
MAX_LINE = 300


@tool(risk=ToolRisk.LOW)
def list_files(context: ToolContext, path: ReadPath = ".", pattern: str | None = None) -> str:
    """List the files under a folder, except ignored ones. pattern is a glob such as **/*.py."""
    names = listing.list_files(context.workspace, path, pattern)
    more = [f"[{len(names) - MAX_FILES} more. Narrow the path or the pattern.]"] if len(names) > MAX_FILES else []
    return "\n".join(names[:MAX_FILES] + more) or "No files."


@tool(risk=ToolRisk.LOW)
def search(pattern: str, context: ToolContext, path: ReadPath = ".", glob: str | None = None) -> str:
    """Find lines that match a regular expression, as path:line:text. glob picks the files."""
    names = listing.list_files(context.workspace, path, glob)
    matches = islice(matching_lines(context.workspace, names, pattern), MAX_MATCHES + 1)
    lines = [f"{name}:{number}:{text[:MAX_LINE]}" for name, number, text in matches]
    more = ["[There are more. Narrow the pattern, the path or the glob.]"] if len(lines) > MAX_MATCHES else []
    return "\n".join(lines[:MAX_MATCHES] + more) or "No matches."
