"""What the read-only sandbox shows of git. A secret file that was ever committed can be read from the objects."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pygent.config.private import atomic_write
from pygent.workspace.git import command
from pygent.workspace.own_git import plain_environment
from pygent.workspace.process import Launch
from pygent.workspace.sandbox.git.plumbing import Plumbing
from pygent.workspace.sandbox.git.repositories import Repository
from pygent.workspace.sandbox.git.state import UnsafeChangeError
from pygent.workspace.sandbox.mounts import Mount

TIMEOUT = 10
REASON = "git's history is hidden, since it may hold secret files. Use the git tool"

_ALL_NAMES = ("log", "--all", "--reflog", "--root", "-c", "--no-renames", "--format=", "--name-only", "-z")


class History:
    """Remembers which repositories have only files that may be read."""

    def __init__(self, git: str, private: Path, may_read: Callable[[str], bool]) -> None:
        self._git = git
        self._private = private
        self._may_read = may_read
        self._is_clean: dict[tuple[Path, bytes], bool] = {}
        self._plumbing: dict[Path, Plumbing] = {}

    def is_clean(self, repository: Repository) -> bool:
        """Whether every file in the index and in the history may be read. A history too long to check is not clean."""
        with suppress(OSError, subprocess.SubprocessError):
            key = (repository.folder, self._run(repository, "rev-list", "--no-walk", "--all", "--reflog"))
            if key not in self._is_clean:
                self._is_clean[key] = False
                self._is_clean[key] = self._may_read_all(repository, *_ALL_NAMES)
            return self._is_clean[key] and self._may_read_all(repository, "ls-files", "-z")
        return False

    def index_mounts(self, repository: Repository, denied: Sequence[Path]) -> Iterator[Mount]:
        """Yield an index in which hidden files are marked skip-worktree, so that git does not list them as changed."""
        worktree = repository.worktree
        hidden = [str(path.relative_to(worktree)) for path in denied if worktree in path.parents]
        if not (hidden and repository.is_ordinary):
            return
        with suppress(OSError, UnsafeChangeError):
            if worktree not in self._plumbing:
                objects = repository.common / "objects"
                self._plumbing[worktree] = Plumbing(self._git, self._private, objects, repository.algorithm)
            plumbing = self._plumbing[worktree]
            index = repository.folder / "index"
            if names := plumbing.read_index(content := index.read_bytes()).files(hidden, skipped=False):
                copy = Path(tempfile.mkdtemp(dir=self._private), "index")
                atomic_write(copy, plumbing.set_skip_worktree(content, names, skip=True))
                os.utime(copy, ns=(index.stat().st_mtime_ns,) * 2)
                yield Mount(index, "read-only", copy)

    def _may_read_all(self, repository: Repository, *args: str) -> bool:
        names = {name.strip("\n") for name in os.fsdecode(self._run(repository, *args)).split("\0")}
        return all(self._may_read(f"{repository.worktree}/{name}") for name in names if name)

    def _run(self, repository: Repository, *args: str) -> bytes:
        launch = command(Launch([], repository.worktree, plain_environment()), args, reading=True)
        argv = [self._git, *launch.argv[1:]]
        return subprocess.check_output(
            argv, cwd=launch.cwd, env=launch.env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=TIMEOUT
        )
