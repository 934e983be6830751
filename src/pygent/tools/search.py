"""Tools that find files and text."""

import asyncio
import threading
from collections import Counter

from pygent.messages import ToolRisk
from pygent.tools.base import invoke, tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import ReadPath
from pygent.workspace import listing
from pygent.workspace.paths import Workspace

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
async def search(pattern: str, context: ToolContext, path: ReadPath = ".", glob: str | None = None) -> ToolResult:
    """Find lines that match a regular expression, as path:line:text. glob picks the files."""
    workspace = context.workspace
    stop = threading.Event()
    names = await invoke(listing.list_files, workspace, path, glob, quick=True)
    cleared = not workspace.resolve(path).is_dir()  # A file that the call names has already skipped the gate.
    try:
        (lines, ok), skipped = await asyncio.gather(
            invoke(_found, workspace, names, pattern, stop, cleared),
            invoke(lambda: 0 if cleared else len(names) - sum(map(workspace.searchable, names))),
        )
    finally:
        stop.set()  # An interrupt cannot stop a thread.
    lines = lines or ["No matches." if names else f"No files to search. {IGNORED}"]
    if skipped:
        lines.append(f"[Skipped {skipped:,} secret or protected file{'s' if skipped > 1 else ''}.]")
    return ToolResult("\n".join(lines), ok)


def _found(
    workspace: Workspace, names: list[str], pattern: str, stop: threading.Event, cleared: bool
) -> tuple[list[str], bool]:
    """Return the lines to show, and whether the search finished in time."""
    from pygent.workspace.search import TooSlowError, matching_lines  # Importing `regex` would slow start-up.

    lines: list[str] = []
    try:
        for name, number, text in matching_lines(workspace, names, pattern, stop, cleared=cleared):
            if len(lines) == MAX_MATCHES:
                return [*lines, "[There are more. Narrow the pattern, the path or the glob.]"], True
            lines.append(f"{name}:{number}:{text}")
    except TooSlowError as error:
        return [*lines, f"[{error}]"], False
    return lines, True
