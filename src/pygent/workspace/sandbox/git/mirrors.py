"""Keeps a mirror of each git folder in the project."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pygent.errors import explain
from pygent.workspace.sandbox.git.mirror import Mirror
from pygent.workspace.sandbox.git.repositories import REASON, Repository
from pygent.workspace.sandbox.git.state import UnsafeChangeError
from pygent.workspace.sandbox.mounts import Mount, MountTable, is_under, real


class Mirrors:
    """One session's mirrors. They last as long as it does, since a background command may be using one."""

    def __init__(self, git: str, private: Path, links: Path) -> None:
        self._git = git
        self._private = private
        self._links = links
        self._mirrors: dict[tuple[int, int], Mirror] = {}
        self._may_have_changed = False

    def mount(
        self, table: MountTable, repositories: Sequence[Repository], restricted: Sequence[Mount], notes: list[str]
    ) -> None:
        """Bring the mirrors up to date for a command, and mount them.

        Args:
            table: The command's mounts, in which the git folders are read-only so far.
            repositories: Those in which git should work.
            restricted: What rules hide or make read-only. A git folder that they touch gets no mirror.
            notes: Receives what the model should know.
        """
        if self._may_have_changed:
            self.push(notes)
        self._may_have_changed = True
        mounts: dict[Path, list[Mount]] = {}
        paths = [mount.path for mount in restricted]
        for repository in repositories:
            if is_under(repository.folder, paths) or any(is_under(path, [repository.common]) for path in paths):
                continue
            worktree = repository.worktree
            denied = (mount.path for mount in restricted if mount.access == "denied")
            hidden = sorted(str(path.relative_to(worktree)) for path in denied if worktree in path.parents)
            try:
                mirror = self._mirror(repository.folder, repository)
                mirror.pull(hidden)
                own = list(mirror.mounts())
                table.restrict(_submodule_mounts(worktree, mirror))
                if repository.common not in (repository.folder, *mounts):
                    shared = self._mirror(repository.common, repository)
                    shared.pull(())
                    mounts[repository.common] = list(shared.mounts())
                mounts[repository.folder] = own
            except (OSError, UnsafeChangeError) as error:
                notes.append(f"[git is read-only in {worktree}: {explain(error)}]")
        table.add(mount for each in mounts.values() for mount in each)

    def push(self, notes: list[str], *, tidy: bool = False) -> None:
        """Copy out what commands have changed, and add a note for what was not kept. Only tidy if none is running."""
        self._may_have_changed = not tidy
        for key, mirror in list(self._mirrors.items()):
            try:
                try:
                    mirror.push(is_idle=tidy)
                except UnsafeChangeError as error:
                    notes.append(f"[The changes to {mirror.path} were not kept, because {error}.]")
                if strays := mirror.tidy() if tidy else []:
                    notes.append(f"[Not kept in {mirror.path}: {', '.join(strays)}. That needs outside_sandbox=true.]")
            except OSError as error:
                notes.append(f"[The changes to {mirror.path} were not all kept. {explain(error)}]")
                self._mirrors.pop(key).close()

    def close(self) -> None:
        """Copy out what is left, and close the mirrors."""
        self.push([])
        while self._mirrors:
            self._mirrors.popitem()[1].close()

    def _mirror(self, path: Path, repository: Repository) -> Mirror:
        status = path.stat()
        key = (status.st_dev, status.st_ino)
        if key not in self._mirrors:
            self._links.mkdir(exist_ok=True)
            self._mirrors[key] = Mirror(path, repository, self._git, self._private, self._links)
        self._mirrors[key].path = path
        return self._mirrors[key]


def _submodule_mounts(worktree: Path, mirror: Mirror) -> Iterator[Mount]:
    """The user's `git status` enters each submodule, so no command may put another `.git` there."""
    for name in mirror.index.submodules:
        if real(folder := worktree / name) == folder:
            if os.path.lexists(folder / ".git"):
                yield Mount(folder / ".git", "read-only", reason=REASON, pinned=True)
            else:
                reason = "it is a submodule that is not checked out"
                yield Mount(folder, "read-only", reason=reason, pinned=True, placeholder="folder")
