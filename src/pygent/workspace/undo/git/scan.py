"""Finds what changed in a project's repositories. Git is started only for those whose files changed."""

import os
from bisect import bisect_left
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pygent.config.folders import is_too_broad
from pygent.workspace.own_git import GitError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.git.parts import Checkout, path_of
from pygent.workspace.undo.git.reading import read_states, stamps_of
from pygent.workspace.undo.git.repository import Repository
from pygent.workspace.undo.stamps import Stamp, is_settled
from pygent.workspace.undo.states import CHECKOUT, Change, State, lineage
from pygent.workspace.undo.system import folder_identity
from pygent.workspace.undo.tree import Row

_ITSELF = ""  # The item whose state is the identity of the repository's folder.


class GitScanner:
    """The last seen state of each repository.

    Attributes:
        unsaved: The rows that changed since the caller last cleared this.
        has_new_index: Whether an index may have changed since the caller last cleared this.
    """

    def __init__(self, root: Path, added: Iterable[str], contents: Contents, rows: Iterable[Row] = ()) -> None:
        self._root = root
        self._contents = contents
        self._around = {str(top) for folder in (root, *map(Path, added)) if (top := _repository_around(folder))}
        self._around -= {str(root)}
        self._states: dict[str, dict[str, State]] = {}
        self._stamps: dict[str, list[Stamp]] = {}
        self._tracked: dict[str, list[str]] = {}
        self.unsaved: dict[str, Row] = {}
        self.has_new_index = False
        for name, _, state in rows:
            repository, _, item = name.partition("//")
            if state:
                self._states.setdefault(repository, {})[item] = state

    def scan(self, repositories: Collection[str]) -> list[Change]:
        """Return what changed in these repositories, and in any that holds the project.

        A repository that appeared, vanished or was replaced has no changes. Nor has a branch that another worktree has
        checked out: what happens there is not this agent's work.
        """
        changes = []
        present = {*repositories, *self._around}
        for name in sorted(present | self._states.keys()):
            before = self._states.get(name, {})
            after = self._read(name) if name in present else {}
            if after is before:
                continue
            self._states[name] = after
            if before.get(CHECKOUT) != after.get(CHECKOUT):
                self._tracked.pop(name, None)
                self.has_new_index = True
            for item in sorted(before.keys() | after.keys()):
                change = Change(f"{name}//{item}", old := before.get(item), new := after.get(item))
                if old != new or (old and new and (old.gap, old.note) != (new.gap, new.note)):
                    self.unsaved[change.name] = change.name, (), new
                is_elsewhere = any(state and state.gap == "elsewhere" for state in (old, new))
                if old != new and before.get(_ITSELF) == after.get(_ITSELF) and not is_elsewhere:
                    changes.append(change)
            if before and not after and name in present:
                changes.append(Change(f"{name}//{CHECKOUT}", replace(before[CHECKOUT], gap="broken"), None))
            if not after:
                del self._states[name]
                self._stamps.pop(name, None)
        return changes

    def tracked_under(self, prefix: str) -> list[str]:
        """Return the tracked names that start with a prefix, in the nearest repository above it."""
        name = prefix
        for repository in (*lineage(prefix.rstrip("/").rpartition("/")[0]), "" if os.path.isabs(prefix) else "."):
            if repository in self._states:
                break
        else:
            name = f"{self._root}/{prefix}" if not os.path.isabs(prefix) else prefix
            repository = next((folder for folder in lineage(name) if folder in self._around), "")
        inner = name if repository == "." else name[len(repository) + 1 :]
        paths = self._paths(repository)
        return [
            prefix + path[len(inner) :]
            for path in paths[bisect_left(paths, inner) : bisect_left(paths, f"{inner}\U0010ffff")]
        ]

    def _paths(self, repository: str) -> list[str]:
        if repository not in self._tracked:
            self._tracked[repository] = []
            with suppress(GitError):
                index = Checkout.load(self._contents, self._states.get(repository, {}).get(CHECKOUT)).index
                self._tracked[repository] = sorted(map(path_of, index.split("\0")[:-1]))
        return self._tracked[repository]

    def _read(self, name: str) -> dict[str, State]:
        repository = Repository(self._root / name)
        stamps = stamps_of(repository)
        if stamps == self._stamps.get(name) and name in self._states:
            return self._states[name]
        self._stamps[name] = stamps if all(map(is_settled, stamps)) else []
        if not (repository.folder / "HEAD").is_file():
            return {}
        try:
            states = read_states(repository, self._contents)
        except (GitError, OSError):
            return {}
        return {_ITSELF: State("repository", folder_identity(repository.folder)), **states}


def _repository_around(folder: Path) -> Path | None:
    """The repository that holds a folder which is not one itself. One of dotfiles in the home folder does not count."""
    found = next((path for path in (folder, *folder.parents) if os.path.lexists(path / ".git")), folder)
    return None if found == folder or is_too_broad(found) else found
