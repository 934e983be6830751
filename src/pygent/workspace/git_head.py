"""Reads git's HEAD, and builds the command that would restore it."""

import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Head(NamedTuple):
    """The position of HEAD. `ref` is empty if HEAD is detached, and `commit` is empty before the first commit."""

    ref: str
    commit: str


def read_head(root: Path) -> Head | None:
    """The project's HEAD, or None if it has no repository or git is not installed."""
    if not os.path.lexists(root / ".git"):
        return None
    if found := _git(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"):
        commit, ref = found[:2]
        return Head("" if ref == "HEAD" else ref, commit)
    unborn_branch = _git(root, "symbolic-ref", "HEAD")
    return Head(unborn_branch[0], "") if unborn_branch else None


def git_branch(folder: Path) -> str:
    """The branch or commit that is checked out in the repository around a folder. Empty if there is none."""
    # This does not use `read_head`: the app calls it at every event, which is too often to start git.
    head = next(filter(None, (_text(f"{_git_folder(root)}/HEAD") for root in (folder, *folder.parents))), "")
    return head.removeprefix("ref: ").removeprefix("refs/heads/") if head.startswith("ref: ") else head[:7]


def way_back(before: Head, now: Head) -> str:
    """Commands that put HEAD and the index back, and leave the files as they are."""
    ref = shlex.quote(before.ref)
    commit = shlex.quote(before.commit)
    if not before.ref:
        return f"git update-ref --no-deref HEAD {commit} && git reset"
    switch = f"git symbolic-ref HEAD {ref} && " if before.ref != now.ref else ""
    return switch + (f"git reset {commit}" if before.commit else "git update-ref -d HEAD && git reset")


def _git(root: Path, *arguments: str) -> list[str]:
    """The words that a git command prints, or none if it fails."""
    command = ["git", f"--git-dir={root / '.git'}", *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        output = subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=10)
        return os.fsdecode(output).splitlines()
    return []


def _git_folder(root: Path) -> str:
    pointer = _text(f"{root}/.git")  # A file in a worktree or a submodule.
    return os.path.join(root, pointer.removeprefix("gitdir: ") or ".git")


def _text(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    return ""
