"""Tools that read and change files."""

from pydantic import PositiveInt

from pygent.errors import ToolError
from pygent.messages import ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext
from pygent.tools.effects import EntryPath, ReadPath, WritePath
from pygent.workspace import files
from pygent.workspace.changes import Proposal


@tool(risk=ToolRisk.LOW)
async def read_file(path: ReadPath, context: ToolContext, offset: int = 1, limit: PositiveInt = 500) -> str:
    """Read a file as numbered lines: up to limit of them, from line offset."""
    data = await files.read(context.workspace, path)
    if b"\0" in data:
        raise ToolError(f"{path} is a binary file of {len(data):,} bytes.")
    lines, start = data.splitlines(), max(offset, 1)
    page = [f"{n}\t{line.decode(errors='replace')}" for n, line in enumerate(lines[start - 1 :][:limit], start)]
    if start + limit <= len(lines):
        page.append(f"[The file has {len(lines)} lines. Go on with offset={start + limit}.]")
    return "\n".join(page) or f"[The file has {len(lines)} lines.]"


@tool(risk=ToolRisk.MEDIUM)
async def edit_file(
    path: WritePath, old_string: str, new_string: str, context: ToolContext, replace_all: bool = False
) -> Proposal:
    """Replace text in a file. old_string must match one place, unless replace_all is set."""
    change = await files.plan_edit(context.workspace, path, old_string, new_string, everywhere=replace_all)
    return Proposal((change,), f"Edited {change.name}.")


@tool(risk=ToolRisk.MEDIUM)
async def create_file(path: WritePath, content: str, context: ToolContext, overwrite: bool = False) -> Proposal:
    """Write a whole file, making its folders."""
    change = await files.plan_create(context.workspace, path, content, overwrite=overwrite)
    return Proposal((change,), f"Wrote {change.name}.")


@tool(risk=ToolRisk.MEDIUM)
async def delete_file(path: EntryPath, context: ToolContext) -> str:
    """Delete one file."""
    await files.delete(context.workspace, path)
    return f"Deleted {path}."


@tool(risk=ToolRisk.MEDIUM)
async def move_file(source: EntryPath, destination: EntryPath, context: ToolContext) -> str:
    """Move or rename a file."""
    await files.move(context.workspace, source, destination)
    return f"Moved {source} to {destination}."
