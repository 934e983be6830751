"""Finds a work tree's git folders and its branch, without starting git."""

import os
from contextlib import suppress
from pathlib import Path

_LONGEST_POINTER = 8192


def git_branch(folder: Path) -> str:
    """The branch or commit that is checked out in the repository around a folder. Empty if there is none."""
    head = next(filter(None, (_text(git_folder(root) / "HEAD") for root in (folder, *folder.parents))), "")
    return head.removeprefix("ref: ").removeprefix("refs/heads/") if head.startswith("ref: ") else head[:7]


def git_folder(work_tree: Path) -> Path:
    """The folder that holds a work tree's HEAD. In a linked worktree or a submodule, a `.git` file points to it."""
    return work_tree / (_text(work_tree / ".git").removeprefix("gitdir: ") or ".git")


def common_folder(folder: Path) -> Path:
    """The folder with the refs and objects that belong to a `git_folder`."""
    return folder / _text(folder / "commondir")


def _text(path: Path) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(_LONGEST_POINTER)).strip().replace("\0", "")
    return ""
