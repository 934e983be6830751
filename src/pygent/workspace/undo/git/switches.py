"""Tells the files that a checkout brought from those that a command edited."""

import os
import re
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from pygent.workspace.git_head import git_folder
from pygent.workspace.own_git import GitError
from pygent.workspace.undo.git.repository import Repository


class BranchSwitches:
    """Follows HEAD's reflog from now on. Without a reflog, every change counts as an edit."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._top = root
        while not os.path.lexists(f"{self._top}/.git") and self._top != self._top.parent:
            self._top = self._top.parent
        self._reflog = git_folder(self._top) / "logs/HEAD"
        self._start = 0
        with suppress(OSError):
            self._start = self._reflog.stat().st_size

    def among(self, changed: Set[str]) -> set[str]:
        """Return the changed files that are just as they were checked out. After a commit, none is known to be."""
        with suppress(OSError, GitError):
            if changed and self._reflog.stat().st_size > self._start:
                actions = set(re.findall(rb"\t(\w+)", self._reflog.read_bytes()[self._start :]))
                if b"checkout" in actions and b"commit" not in actions:
                    status = Repository(self._top).read("status", "--porcelain", "-z", "--no-renames", "-uall")
                    edited = {self._top / entry[3:] for entry in status.split("\0")}
                    return {name for name in changed if self._root / name not in edited}
        return set()
