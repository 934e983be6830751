"""Creates a git worktree for a session, so that several sessions can work on one repository."""

import os
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from pygent.errors import UsageError


@dataclass(frozen=True)
class Worktree:
    """A new worktree, its branch, and the folder in it that corresponds to the project's root."""

    path: Path
    branch: str
    project: Path


def add_worktree(root: Path) -> Worktree:
    """Check out HEAD on a new branch, beside the repository, where its own searches and tests do not see the copy.

    Raises:
        UsageError: There is no repository or no commit, or git refuses.
    """
    top = Path(_git(root, "needs a git repository. Run `git init` and commit", "rev-parse", "--show-toplevel"))
    _git(root, "needs a commit to start from. Make one", "rev-parse", "--verify", "--quiet", "HEAD")
    name = secrets.token_hex(3)
    path = top.with_name(f"{top.name}.worktrees") / f"{top.name}-{name}"
    branch = f"pygent/{name}"
    _git(root, f"could not make {path}", "worktree", "add", "--quiet", "-b", branch, str(path))
    project = path / root.relative_to(top)
    return Worktree(path, branch, project if project.is_dir() else path)


def _git(folder: Path, problem: str, *arguments: str) -> str:
    # The repository may not be trusted, so its hooks stay off.
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise UsageError("--worktree needs git. Install it.") from None
    if done.returncode:
        raise UsageError(f"--worktree {problem}. {done.stderr.decode(errors='replace')}".strip())
    return os.fsdecode(done.stdout).removesuffix("\n")
