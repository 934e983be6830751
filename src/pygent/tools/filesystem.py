"""Tools that read and change files."""

import asyncio
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from pygent.errors import ToolError
from pygent.messages import Json, ToolRisk
from pygent.tools.base import tool
from pygent.tools.context import ToolContext, ToolResult
from pygent.tools.effects import Assessment, Effect, EntryPath, MovedPath, ReadPath, WritePath
from pygent.workspace import files, reading
from pygent.workspace.changes import Proposal
from pygent.workspace.files import Edit


@tool(risk=ToolRisk.LOW)
def read_file(
    path: ReadPath, context: ToolContext, offset: NonNegativeInt = 1, limit: PositiveInt = 1000, column: int = 1
) -> ToolResult:
    """Read a text file or notebook as numbered lines, from line offset; or look at an image."""
    workspace = context.workspace
    target = files.regular_file(workspace, path)
    files.note_read(workspace, target)
    if image := reading.image(target, path):
        if not context.takes_images:
            raise ToolError(f"{path} is a binary image file ({image.media_type}), and this model takes no images.")
        return ToolResult(f"[The image {path}]", images=(image,))
    room = context.output_limit * 2 // 3  # Leave room under the output limit for the last line and the notes.
    return ToolResult(reading.page(workspace, target, path, max(offset, 1), limit, max(column, 1), room))


@tool(risk=ToolRisk.MEDIUM)
async def edit_file(
    path: WritePath, old_string: str, new_string: str, context: ToolContext, replace_all: bool = False
) -> Proposal:
    """Replace text in a file. old_string must match one place, unless replace_all is set."""
    return await _propose(context, [Edit(path, old_string, new_string, replace_all)])


async def _assess_edits(arguments: Json, context: ToolContext) -> Assessment:
    targets = dict.fromkeys(str(context.workspace.resolve(edit.path)) for edit in arguments["edits"])
    return Assessment(ToolRisk.MEDIUM, tuple(Effect("write", target) for target in targets))


@tool(risk=ToolRisk.MEDIUM, assessor=_assess_edits, deferred=True)
async def edit_files(edits: Annotated[list[Edit], Field(min_length=1)], context: ToolContext) -> Proposal:
    """Make several edits, in one file or many, in order and all or none. For renames and refactorings."""
    return await _propose(context, edits)


@tool(risk=ToolRisk.MEDIUM)
async def create_file(
    # Without descriptions, a small model invents an absolute path and copies the schema as the content.
    path: Annotated[WritePath, Field(description="Relative path, such as notes.md")],
    content: Annotated[str, Field(description="The text to write")],
    context: ToolContext,
    overwrite: bool = False,
) -> Proposal:
    """Write a whole file, making its folders."""
    change = await files.plan_create(context.workspace, path, content, overwrite=overwrite)
    return await _ready(Proposal((change,), f"Wrote {change.name}."))


@tool(risk=ToolRisk.MEDIUM, deferred=True)
def delete_file(path: EntryPath, context: ToolContext) -> str:
    """Delete one file."""
    files.delete(context.workspace, path)
    return f"Deleted {path}."


@tool(risk=ToolRisk.MEDIUM, deferred=True)
def move_file(source: MovedPath, destination: MovedPath, context: ToolContext) -> str:
    """Move or rename a file."""
    files.move(context.workspace, source, destination)
    return f"Moved {source} to {destination}."


async def _propose(context: ToolContext, edits: list[Edit]) -> Proposal:
    planned = await files.plan_edits(context.workspace, edits)
    changed = [(change, places) for change, places in planned if change.after != change.before]
    if not changed:
        raise ToolError("The text is already as new_string has it, so there is nothing to change.")
    names = (f"{change.name} ({places} places)" if places > 1 else change.name for change, places in changed)
    return await _ready(Proposal(tuple(change for change, _ in changed), f"Edited {', '.join(names)}."))


async def _ready(proposal: Proposal) -> Proposal:
    """Compute and cache the diffs in a thread, since a large one takes seconds."""
    await asyncio.to_thread(lambda: proposal.diff)
    return proposal
