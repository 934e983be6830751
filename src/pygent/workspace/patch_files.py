"""Turns a patch into changes to files."""

import asyncio
import stat
from dataclasses import replace
from pathlib import Path

from pygent.config.text import decode
from pygent.errors import ToolError
from pygent.workspace import files
from pygent.workspace.changes import FileChange
from pygent.workspace.patches import FilePatch, apply_chunks
from pygent.workspace.paths import Workspace


async def plan_patch(workspace: Workspace, patches: list[FilePatch]) -> list[FileChange]:
    """Compute a patch's changes. A file may have several sections, each applied to the result of the one before."""
    planned: dict[Path, FileChange] = {}
    for patch in patches:
        try:
            for change in await _plan_file(workspace, patch, planned):
                planned[change.path] = change
        except ToolError as error:
            raise ToolError(f"No file was changed. {patch.path}: {error}") from None
    changes = [change for change in planned.values() if not change.is_empty]
    files.check_distinct([change.path for change in changes if change.before is not None])
    return [files.note_written(workspace, change) for change in changes]


async def _plan_file(workspace: Workspace, patch: FilePatch, planned: dict[Path, FileChange]) -> list[FileChange]:
    earlier = planned.get(workspace.resolve(patch.path))
    if patch.action == "Add":
        change = earlier or await files.plan_create(workspace, patch.path, "", overwrite=True)
        return [replace(change.with_text(patch.added_text), deletes=False)]
    if earlier and earlier.deletes:
        raise ToolError("An earlier section of the patch deletes it.")
    change = earlier or await files.unchanged(workspace, patch.path)
    if patch.action == "Delete":
        files.check_known(workspace, change.path, change.before or b"")
        return [_deleted(workspace, patch.path, change)]
    decoded = decode(change.after)
    text = await asyncio.to_thread(apply_chunks, decoded.text, patch.chunks)
    change = replace(change, after=decoded.encode(text), encoding=decoded.encoding)
    if not patch.move_to or workspace.resolve(patch.move_to) == change.path:
        return [change]
    if workspace.resolve(patch.move_to) in planned or workspace.resolve(patch.move_to).exists():
        raise ToolError(f"{patch.move_to} exists. Delete it first, or choose another name.")
    moved = await files.plan_create(workspace, patch.move_to, "", overwrite=False)
    mode = change.mode if change.before is None else stat.S_IMODE(change.path.stat().st_mode)
    moved = replace(moved, after=change.after, encoding=change.encoding, mode=mode)
    return [moved, _deleted(workspace, patch.path, change)]


def _deleted(workspace: Workspace, path: str, change: FileChange) -> FileChange:
    if workspace.resolve(path, follow=False).is_symlink():
        raise ToolError("It is a symlink. Use delete_file or move_file.")
    return replace(change, after=b"", deletes=True)
