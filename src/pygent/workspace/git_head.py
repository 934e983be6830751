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

    @property
    def name(self) -> str:
        """The branch, or else the start of the commit."""
        return self.ref.removeprefix("refs/heads/") or self.commit[:7]


def read_head(root: Path) -> Head | None:
    """The project's HEAD, or None if it has no repository."""
    folder = f"{root}/.git"
    if pointer := _text(folder):  # A worktree or a submodule.
        folder = os.path.join(root, pointer.removeprefix("gitdir: "))
    if not (head := _text(f"{folder}/HEAD")).startswith("ref: "):
        return Head("", head) if head else None
    ref, common = head.removeprefix("ref: "), os.path.join(folder, _text(f"{folder}/commondir"))
    if commit := _text(f"{common}/{ref}"):
        return Head(ref, commit)
    packed, found, _ = f"{_text(f'{common}/packed-refs')}\n".partition(f" {ref}\n")
    return Head(ref, packed.rpartition("\n")[2] if found else "")


def git_branch(folder: Path) -> str:
    """What is checked out in the repository at or above a folder; nothing if there is none."""
    head = next(filter(None, map(read_head, (folder, *folder.parents))), None)
    return head.name if head else ""


def way_back(before: Head, now: Head) -> str:
    """Commands that put HEAD and the index back, and leave the files as they are."""
    ref, commit = shlex.quote(before.ref), shlex.quote(before.commit)
    if not before.ref:
        return f"git update-ref --no-deref HEAD {commit} && git reset"
    switch = f"git symbolic-ref HEAD {ref} && " if before.ref != now.ref else ""
    return switch + (f"git reset {commit}" if before.commit else "git update-ref -d HEAD && git reset")


def _text(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    return ""
