"""Reading, editing, creating, deleting and moving single files."""

import asyncio
import os

import aiofiles
import aiofiles.os

from pygent.errors import ToolError
from pygent.workspace.changes import FileChange
from pygent.workspace.paths import Workspace


async def read(workspace: Workspace, path: str) -> bytes:
    """The bytes of a regular file."""
    target = workspace.resolve(path)
    if not await aiofiles.os.path.isfile(target):
        raise ToolError(f"{path} is not a file. list_files shows what there is.")
    async with aiofiles.open(target, "rb") as file:
        return await file.read()


async def plan_edit(workspace: Workspace, path: str, old: str, new: str, *, everywhere: bool) -> FileChange:
    """Work out the replacement of some text in a file."""
    before = await read(workspace, path)
    count = before.count(old.encode()) if old else 0
    if count == 0:
        raise ToolError(f"old_string is not in {path}. Read the file and copy the text exactly.")
    if count > 1 and not everywhere:
        raise ToolError(f"old_string matches {count} places in {path}. Add surrounding lines, or set replace_all.")
    target = workspace.resolve(path)
    return FileChange(target, workspace.name(target), before, before.replace(old.encode(), new.encode()))


async def plan_create(workspace: Workspace, path: str, content: str, *, overwrite: bool) -> FileChange:
    """Work out the writing of a whole file."""
    target = workspace.resolve(path)
    exists = await aiofiles.os.path.exists(target)
    if exists and not overwrite:
        raise ToolError(f"{path} exists. Change it with edit_file, or set overwrite.")
    before = await read(workspace, path) if exists else None
    return FileChange(target, workspace.name(target), before, content.encode())


async def delete(workspace: Workspace, path: str) -> None:
    """Delete a file, or a link itself."""
    await aiofiles.os.remove(workspace.resolve(path, follow=False))


async def move(workspace: Workspace, source: str, destination: str) -> None:
    """Move a file to a place that is free."""
    origin, target = workspace.resolve(source, follow=False), workspace.resolve(destination, follow=False)
    if not await asyncio.to_thread(os.path.lexists, origin):
        raise ToolError(f"{source} does not exist. list_files shows what there is.")
    if await asyncio.to_thread(os.path.lexists, target):
        raise ToolError(f"{destination} exists. Delete it first, or choose another name.")
    await aiofiles.os.makedirs(target.parent, exist_ok=True)
    await aiofiles.os.rename(origin, target)


async def plan_rewrite(workspace: Workspace, path: str, text: str) -> FileChange:
    """Work out giving an existing file a whole new text, in its encoding and with its line endings."""
    target = workspace.resolve(path)
    return FileChange(target, workspace.name(target), await read(workspace, path), b"").with_text(text)
