"""Tools that find files and text."""

from collections import Counter
from collections.abc import Iterable

from pygent.messages import ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import ReadPath
from pygent.workspace import listing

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
    # The shallowest files and the sizes of the folders say more of a large tree than its first few folders do.
    shown = sorted(sorted(names, key=lambda name: name.count("/"))[:MAX_FILES])
    start = len(f"{workspace.name(workspace.resolve(path)).rstrip('/')}/".removeprefix("./"))
    folders = Counter(name[: name.find("/", start) + 1] for name in names)
    sizes = _counted((folder, count) for folder, count in folders.most_common(MAX_FOLDERS) if folder)
    return "\n".join([*shown, f"[{len(names) - MAX_FILES:,} more. Narrow the path or the pattern.{sizes}]"])


@tool(risk=ToolRisk.LOW)
def search(pattern: str, context: ToolContext, path: ReadPath = ".", glob: str | None = None) -> ToolResult:
    """Find lines that match a regular expression, as path:line:text. glob picks the files."""
    from pygent.workspace.search import TooSlowError, matching_lines  # Importing `regex` would slow start-up.

    workspace = context.workspace
    names = listing.list_files(workspace, path, glob)
    # A file that the call names has passed the gate; those in a folder have not.
    allowed = list(filter(workspace.searchable, names)) if workspace.resolve(path).is_dir() else names
    lines: list[str] = []
    notes, ok = [], True
    try:
        for name, number, text in matching_lines(workspace, allowed, pattern):
            if len(lines) == MAX_MATCHES:
                notes.append("[There are more. Narrow the pattern, the path or the glob.]")
                break
            lines.append(f"{name}:{number}:{text}")
    except TooSlowError as error:
        notes, ok = [f"[{error}]"], False
    if ok and not lines:
        lines = ["No matches." if names else f"No files to search. {IGNORED}"]
    if passed := len(names) - len(allowed):
        notes.append(f"[Passed over {passed:,} secret or protected file{'s' * (passed > 1)}.]")
    return ToolResult("\n".join(lines + notes), ok)


def _counted(folders: Iterable[tuple[str, int]]) -> str:
    listed = ", ".join(f"{folder} {count:,}" for folder, count in sorted(folders))
    return listed and f" Files by folder: {listed}"
