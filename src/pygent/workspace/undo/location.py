"""Finds a project's undo store, which follows the project when it moves and is not passed on with its path."""

import fcntl
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import project_state
from pygent.config.private import open_private
from pygent.messages import Json
from pygent.session.models import new_id
from pygent.workspace.undo.system import folder_identity

_JOURNAL_TAIL = 2**20


def find_store(root: Path) -> Path:
    """Return a project's store. Another project's is set aside, and one from an old path is moved here."""
    folder = project_state(root) / "undo"
    if folder.exists() and _is_in_place(folder, root):
        return folder
    with open_private(folder.with_suffix(".lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.exists() and not _is_in_place(folder, root):
            folder.rename(folder.with_name(f"undo-{new_id()}"))
        if not folder.exists():
            for other in folder.parent.parent.glob("*/undo*/about.json"):
                old_root = Path(str(read_about(other.parent).get("root", root)))
                if (old_root == root or not _belongs(other.parent, old_root)) and _belongs(other.parent, root):
                    with suppress(OSError):
                        other.parent.rename(folder)
                        break
    return folder


def read_about(folder: Path) -> Json:
    """Return a store's `about.json`, or nothing if it is missing or damaged."""
    with suppress(OSError, ValueError):
        if isinstance(about := json.loads((folder / "about.json").read_bytes()), dict):
            return about
    return {}


def _is_in_place(folder: Path, root: Path) -> bool:
    """A store of version 1 names no identity, and a project that a command deleted has none."""
    identity = folder_identity(root)
    return not identity or read_about(folder).get("identity", identity) == identity or _has_session(folder, root)


def _belongs(folder: Path, root: Path) -> bool:
    identity = folder_identity(root)
    # An inode alone is no evidence, since a new folder may have got it.
    return (":" in identity and read_about(folder).get("identity") == identity) or _has_session(folder, root)


def _has_session(folder: Path, root: Path) -> bool:
    """Whether a project holds a session that the journal names. This outlasts a move to another disk, or a backup."""
    with suppress(OSError):
        sessions = {os.fsencode(path.stem) for path in (root / ".pygent/sessions").iterdir()}
        with (folder / "journal.jsonl").open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _JOURNAL_TAIL, 0))
            return not sessions.isdisjoint(re.findall(rb'"session": "(\w+)"', file.read()))
    return False
