"""Names the paths that undo could not bring back, so that the sandbox and the permission gate can protect them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pygent.config.settings import Settings
from pygent.errors import PygentError
from pygent.workspace.undo import databases
from pygent.workspace.undo.coverage import Coverage
from pygent.workspace.undo.store import MB, UndoStore
from pygent.workspace.undo.tree import split

MOST_PATHS = 100  # Each is a mount in the sandbox.
MOST_IN_ROOT = 1000
REASONS = {
    "large": "it is larger than storage.undo_max_file_mb",
    "data": "ignored data may fill only a tenth of storage.undo_max_total_mb",
    "overflow": "the undo store is full; see storage.undo_max_total_mb",
    "crowded": "it holds too many files for undo to save",
    "unreadable": "undo cannot read it",
    "vcs": "undo does not cover this version control system",
}


def why_uncovered(settings: Settings, path: Path) -> str:
    """Return why undo could not bring back a file that a file tool destroys, or nothing if it could or need not."""
    if path.is_symlink() or not path.is_file():
        return ""
    gap = "" if os.access(path, os.R_OK) else "unreadable"
    with suppress(OSError):
        gap = "large" if path.stat().st_size > settings.storage.undo_max_file_mb * MB else gap
    if not gap:
        return ""
    with suppress(OSError, PygentError):
        store = UndoStore(settings)
        if Coverage(settings.root).is_regenerable(store.name(path)):
            return ""
        with store.in_use():  # A reflink may cover it after all.
            gap = state.gap if (state := store.look(store.name(path))) else ""
    return REASONS.get(gap, "")


def paths_to_protect(root: Path, gaps: Mapping[str, str]) -> dict[Path, str]:
    """Return the paths among these that cannot be regenerated, with the reason. Many are replaced by their folder."""
    reasons = {name: REASONS[gap] for name, gap in gaps.items() if gap in REASONS}
    while len(reasons) > MOST_PATHS:
        folders: dict[str, list[str]] = {}
        for name in reasons:
            if (folder := split(name)[0]) not in ("", "/"):
                folders.setdefault(folder, []).append(name)
        if not folders:
            break
        for folder in sorted(folders, key=lambda folder: (len(folders[folder]), folder.count("/")), reverse=True):
            if len(reasons) > MOST_PATHS:
                for name in folders[folder]:
                    reasons[folder] = reasons.pop(name)
    if len(reasons) > MOST_IN_ROOT:
        return {root: next(iter(reasons.values()))}
    return {
        path: reason for name, reason in reasons.items() for path in (root / name, *databases.sidecars(root / name))
    }
