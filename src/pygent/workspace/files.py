"""Reading, editing, creating, deleting and moving files."""

import asyncio
import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pygent.config.text import decode
from pygent.errors import ToolError
from pygent.workspace import notebooks
from pygent.workspace.changes import FileChange
from pygent.workspace.listing import missing
from pygent.workspace.matching import NoMatchError, substitute
from pygent.workspace.misses import explain_miss
from pygent.workspace.paths import Workspace
from pygent.workspace.reading import MAX_WHOLE_BYTES
from pygent.workspace.writing import check_writable

_KINDS = {stat.S_IFDIR: "a folder. Use list_files", stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}


@dataclass(frozen=True)
class Edit:
    """One replacement in one file."""

    path: str
    old_string: str
    new_string: str
    replace_all: bool = False


def regular_file(workspace: Workspace, path: str) -> Path:
    """Resolve a path to a regular file, or raise a `ToolError` that says what is there instead."""
    target = workspace.resolve(path)
    try:
        mode = target.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise missing(workspace, path) from None
    if not stat.S_ISREG(mode):
        raise ToolError(f"{path} is not a regular file but {_KINDS.get(stat.S_IFMT(mode), 'a device')}.")
    return target


def note_read(workspace: Workspace, target: Path) -> None:
    """Record the content that the model is about to read, so that a later save by the user is noticed."""
    if target.stat().st_size <= MAX_WHOLE_BYTES:
        workspace.known[target] = {_digest(_contents(target))}


async def read(workspace: Workspace, path: str) -> bytes:
    """The bytes of a regular file that is small enough to edit."""
    target = await asyncio.to_thread(regular_file, workspace, path)
    if (size := target.stat().st_size) > MAX_WHOLE_BYTES:
        raise ToolError(f"{path} has {size:,} bytes; the limit for editing is {MAX_WHOLE_BYTES:,}. Use a command.")
    return await asyncio.to_thread(target.read_bytes)


async def plan_edits(workspace: Workspace, edits: Sequence[Edit]) -> list[tuple[FileChange, int]]:
    """Compute edits, each on the result of the previous ones. Returns each file's change and its replacement count."""
    planned: dict[Path, tuple[FileChange, int]] = {}
    for number, edit in enumerate(edits, 1):
        try:
            target = workspace.resolve(edit.path)
            change, places = planned.get(target) or (await unchanged(workspace, edit.path), 0)
            change, more = await asyncio.to_thread(_edited, change, edit, quote=workspace.searchable(change.name))
            planned[target] = change, places + more
        except ToolError as error:
            which = f"No file was changed: edit {number} of {len(edits)} failed. " if len(edits) > 1 else ""
            raise ToolError(f"{which}{error}") from None
    check_distinct(list(planned))
    return [(note_written(workspace, change), places) for change, places in planned.values()]


def check_distinct(paths: Sequence[Path]) -> None:
    """Raise a `ToolError` if two of these existing paths are the same file."""
    if len({(status.st_dev, status.st_ino) for status in map(Path.stat, paths)}) < len(paths):
        raise ToolError("Two of these paths are the same file, by a hard link. Edit it under one name.")


async def plan_rewrite(workspace: Workspace, path: str, text: str) -> FileChange:
    """Compute the change that replaces a file's whole text, keeping its encoding and line endings."""
    return note_written(workspace, await asyncio.to_thread((await unchanged(workspace, path)).with_text, text))


async def plan_create(workspace: Workspace, path: str, content: str, *, overwrite: bool) -> FileChange:
    """Compute the change that creates or overwrites a file."""
    target = workspace.resolve(path)
    if path.endswith("/") or await asyncio.to_thread(os.path.isdir, target):
        raise ToolError(f"{path} names a folder. Give the path of a file; its folders are made as needed.")
    if not await asyncio.to_thread(os.path.exists, target):
        if blocking := next((folder for folder in target.parents if folder.is_file()), None):
            raise ToolError(f"{workspace.name(blocking)} is a file, so nothing can be made under it.")
        return note_written(workspace, FileChange(target, workspace.name(target), None, b"").with_text(content))
    if not overwrite:
        raise ToolError(f"{path} exists. Change it with edit_file, or set overwrite.")
    change = await plan_rewrite(workspace, path, content)
    check_known(workspace, target, change.before or b"")
    return change


def delete(workspace: Workspace, path: str) -> None:
    """Delete a file. A symlink is deleted itself, and not followed."""
    target = _entry(workspace, path)
    if not target.is_symlink():
        if target.is_dir():
            raise ToolError(f"{path} is a folder. Delete its files one by one, or use a command.")
        check_writable(target, path)
        if target in workspace.known and target.is_file():
            check_known(workspace, target, _contents(target))
    target.unlink()
    workspace.known.pop(target, None)


def move(workspace: Workspace, source: str, destination: str) -> None:
    """Move a file to a path that does not exist yet. A symlink is moved itself, and not followed."""
    origin = _entry(workspace, source)
    target = workspace.resolve(destination, follow=False)
    if origin.is_dir() and not origin.is_symlink():  # Rules and undo would see the folder, and not the files in it.
        raise ToolError(f"{source} is a folder. Move its files one by one, or use a command.")
    if destination.endswith("/"):
        raise ToolError(f"{destination} names a folder. Give the file's whole new path.")
    if _is_taken(target, origin):
        raise ToolError(f"{destination} exists. Delete it first, or choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(origin, target)
    workspace.known.pop(target, None)
    if origin in workspace.known:
        workspace.known[target] = workspace.known.pop(origin)


def _is_taken(target: Path, origin: Path) -> bool:
    """Whether the target exists. On a case-insensitive file system, the source under another case does not count."""
    if not os.path.lexists(target):
        return False
    return target.name in os.listdir(target.parent) or not os.path.samestat(origin.lstat(), target.lstat())


def _entry(workspace: Workspace, path: str) -> Path:
    if not os.path.lexists(target := workspace.resolve(path, follow=False)):
        raise missing(workspace, path)
    return target


async def unchanged(workspace: Workspace, path: str) -> FileChange:
    """Read a writable file, as a change that changes nothing yet."""
    data = await read(workspace, path)
    target = workspace.resolve(path)
    check_writable(target, path)
    return FileChange(target, workspace.name(target), data, data)


def _edited(change: FileChange, edit: Edit, *, quote: bool) -> tuple[FileChange, int]:
    """Apply one more edit to a change. Unless `quote` is set, a failed match shows none of the file's text."""
    old = edit.old_string
    new = edit.new_string
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    if not old and change.after:
        raise ToolError(
            "old_string is empty. Read the file, and quote the text to replace. "
            "To add text, quote a line beside the place and repeat it in new_string."
        )
    try:
        decoded = decode(change.after)
        cells = notebooks.as_text(change.after) if change.path.suffix == ".ipynb" else None
        replace_text = substitute if cells is None else notebooks.substitute_in_cells
        text, places = replace_text(decoded.text, old, new, everywhere=edit.replace_all) if old else (new, 1)
        return replace(change, after=decoded.encode(text), encoding=decoded.encoding), places
    except NoMatchError:
        why = explain_miss(cells or decoded.text, old, new) if quote else ""
        raise ToolError(f"old_string is not in {change.name}. {why}".rstrip()) from None
    except ToolError as error:
        raise ToolError(f"{change.name}: {error}") from None


def note_written(workspace: Workspace, change: FileChange) -> FileChange:
    """Record a change's result as known to the model, unless the file has changes that the model has not seen."""
    before = _digest(change.before or b"")
    if change.before is None or before in workspace.known.get(change.path, {before}):
        # Both digests, since the change may still be refused.
        workspace.known[change.path] = {before, _digest(change.after)}
    return change


def check_known(workspace: Workspace, target: Path, data: bytes) -> None:
    """Raise a `ToolError` if the model has read this file, and it has changed since."""
    if target in workspace.known and _digest(data) not in workspace.known[target]:
        raise ToolError(f"{workspace.name(target)} has changed since you read it. Read it again, and keep that change.")


def _contents(target: Path) -> bytes:
    with target.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_WHOLE_BYTES) + 1)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
