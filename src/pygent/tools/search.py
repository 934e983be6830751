"""Tools that find files and text."""

import asyncio
import threading
from collections import Counter
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, WithJsonSchema

from pygent.messages import ToolRisk
from pygent.tools.base import invoke, tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import ReadPath
from pygent.workspace import listing
from pygent.workspace.paths import Workspace

if TYPE_CHECKING:
    from pygent.workspace.search import Query

MAX_CONTEXT = 50
MAX_FILES = 300
MAX_FOLDERS = 40
MAX_MATCHES = 100
IGNORED = "Ignored and excluded files are left out."


@tool(risk=ToolRisk.LOW)
def list_files(context: ToolContext, path: ReadPath = ".", pattern: str | None = None) -> str:
    """List the files under a folder, except ignored ones. pattern is a glob such as **/*.py."""
    workspace = context.workspace
    names = listing.list_files(workspace, path, pattern)
    if len(names) <= MAX_FILES:
        return "\n".join(names) or f"No files. {IGNORED}"
    # The top-level files and the folder sizes describe a large tree better than its first few folders do.
    shown = sorted(sorted(names, key=lambda name: name.count("/"))[:MAX_FILES])
    start = len(f"{workspace.name(workspace.resolve(path)).rstrip('/')}/".removeprefix("./"))
    folders = Counter(name[: name.find("/", start) + 1] for name in names)
    sizes = ", ".join(f"{folder} {count:,}" for folder, count in sorted(folders.most_common(MAX_FOLDERS)) if folder)
    by_folder = sizes and f" Files by folder: {sizes}"
    return "\n".join([*shown, f"[{len(names) - MAX_FILES:,} more. Narrow the path or the pattern.{by_folder}]"])


@tool(risk=ToolRisk.LOW)
async def search(
    pattern: str,
    tool_context: ToolContext,
    path: ReadPath = ".",
    glob: str | None = None,
    ignore_case: bool = False,
    context: Annotated[int | None, Field(ge=0), WithJsonSchema({"type": "integer"})] = None,
    files_only: bool = False,
) -> ToolResult:
    """Find lines that match a regular expression. glob picks the files; context adds lines around."""
    from pygent.workspace.search import Query  # Importing `regex` would slow start-up.

    workspace = tool_context.workspace
    query = Query(f"(?i){pattern}" if ignore_case else pattern, min(context or 0, MAX_CONTEXT), files_only)
    stop = threading.Event()
    names = await invoke(listing.list_files, workspace, path, glob, quick=True)
    cleared = not workspace.resolve(path).is_dir()  # A file that the call names has already passed the gate.
    try:
        (lines, ok), skipped = await asyncio.gather(
            invoke(_found, workspace, names, query, stop, cleared),
            invoke(lambda: 0 if cleared else len(names) - sum(map(workspace.searchable, names))),
        )
    finally:
        stop.set()  # An interrupt cannot stop a thread.
    lines = lines or ["No matches." if names else f"No files to search. {IGNORED}"]
    if skipped:
        lines.append(f"[Skipped {skipped:,} secret or protected file{'s' if skipped > 1 else ''}.]")
    return ToolResult("\n".join(lines), ok)


def _found(
    workspace: Workspace, names: list[str], query: "Query", stop: threading.Event, cleared: bool
) -> tuple[list[str], bool]:
    """Return the lines to show, as grep writes them, and whether the search finished in time."""
    from pygent.workspace.search import TooSlowError, matching_lines

    lines: list[str] = []
    limit = MAX_FILES if query.first_only or query.context else MAX_MATCHES
    try:
        for line in matching_lines(workspace, names, query, stop, cleared=cleared):
            if len(lines) == limit:
                return [*lines, "[There are more. Narrow the pattern, the path or the glob.]"], True
            separator = ":" if line.is_match else "-"
            lines.append(line.name if query.first_only else separator.join([line.name, str(line.number), line.text]))
    except TooSlowError as error:
        return [*lines, f"[{error}]"], False
    return lines, True
