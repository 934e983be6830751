"""Writes the result of a merge: files, links, folders and modes, all or none."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pygent.errors import PygentError, explain
from pygent.workspace.drafts.entries import Entry, read_entry
from pygent.workspace.drafts.merging import Change


def write_changes(root: Path, changes: Sequence[Change], source: Path) -> None:
    """Make the changes, which are in order of name. Large files are copied from the same name under `source`.

    Raises:
        PygentError: A path has changed since the merge was planned, or cannot be written. Nothing was changed.
    """
    try:
        with tempfile.TemporaryDirectory(prefix=".pygent-", dir=root) as staging, ExitStack() as rollback:
            places = [
                (change, Path(staging, f"{n}.new"), Path(staging, f"{n}.old")) for n, change in enumerate(changes)
            ]
            for change, new, _ in places:
                _stage(change, new, root, source)
            for change, _, old in reversed(places):
                if read_entry(root, change.name) != change.before:
                    raise PygentError(f"{change.name} changed during the merge. No file was changed; try again.")
                _take_away(root / change.name, change, old, rollback)
            for change, new, _ in places:
                if change.after:
                    _put(root / change.name, change.after, new, rollback)
            for name, _, after in reversed(changes):  # Last, since a folder may become read-only.
                if after and after.kind == "folder":
                    rollback.callback((root / name).chmod, (root / name).stat().st_mode)
                    (root / name).chmod(after.mode)
            rollback.pop_all()
    except OSError as error:
        raise PygentError(f"{explain(error)} No file was changed.") from None


def _stage(change: Change, path: Path, root: Path, source: Path) -> None:
    name, before, after = change
    if not after or after.kind == "folder":
        return
    if after.kind == "link":
        path.symlink_to(os.fsdecode(after.content))
        return
    if after.kind == "file":
        path.write_bytes(after.content)
    else:  # If the content is to stay, only the mode changes.
        shutil.copy2((root if before and before.content == after.content else source) / name, path)
    with suppress(OSError):  # Root keeps the files of another user's checkout theirs.
        owner = (root / name if before else root).lstat()
        os.chown(path, owner.st_uid, owner.st_gid)
    path.chmod(after.mode)


def _take_away(path: Path, change: Change, kept_at: Path, rollback: ExitStack) -> None:
    if change.before and change.before.kind != "folder":
        shutil.move(path, kept_at)
        rollback.callback(shutil.move, kept_at, path)
    elif change.before and not (change.after and change.after.kind == "folder"):
        path.rmdir()
        rollback.callback(path.chmod, change.before.mode)
        rollback.callback(path.mkdir)


def _put(path: Path, entry: Entry, staged: Path, rollback: ExitStack) -> None:
    for folder in (*reversed(path.parents), *([path] if entry.kind == "folder" else [])):
        if not folder.exists():
            folder.mkdir()
            rollback.callback(folder.rmdir)
    if entry.kind != "folder":
        shutil.move(staged, path)
        rollback.callback(path.unlink)
