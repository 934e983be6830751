"""Where git's HEAD is, read without running git, and the command that would move it back."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Head(NamedTuple):
    """`ref` is empty when HEAD is detached, and `commit` before the first commit."""

    ref: str
    commit: str


def read_head(root: Path) -> Head | None:
    """The project's HEAD, or None if it has no repository."""
    folder = _git_folder(root)
    if not (head := _text(f"{folder}/HEAD")).startswith("ref: "):
        return Head("", head) if head else None
    ref, common = head.removeprefix("ref: "), os.path.join(folder, _text(f"{folder}/commondir"))
    if commit := _text(f"{common}/{ref}"):
        return Head(ref, commit)
    packed, found, _ = f"{_text(f'{common}/packed-refs')}\n".partition(f" {ref}\n")
    return Head(ref, packed.rpartition("\n")[2] if found else "")


def git_branch(folder: Path) -> str:
    """What is checked out in the repository at or above a folder; nothing if there is none."""
    # Not by `read_head`: the app asks at every event, and finding the commit can mean reading all packed refs.
    head = next(filter(None, (_text(f"{_git_folder(root)}/HEAD") for root in (folder, *folder.parents))), "")
    return head.removeprefix("ref: ").removeprefix("refs/heads/") if head.startswith("ref: ") else head[:7]


def way_back(before: Head, now: Head) -> str:
    """Commands that put HEAD and the index back, and leave the files as they are."""
    ref, commit = shlex.quote(before.ref), shlex.quote(before.commit)
    if not before.ref:
        return f"git update-ref --no-deref HEAD {commit} && git reset"
    switch = f"git symbolic-ref HEAD {ref} && " if before.ref != now.ref else ""
    return switch + (f"git reset {commit}" if before.commit else "git update-ref -d HEAD && git reset")


def _git_folder(root: Path) -> str:
    pointer = _text(f"{root}/.git")  # A file in a worktree or a submodule.
    return os.path.join(root, pointer.removeprefix("gitdir: ") or ".git")


def _text(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    return ""
