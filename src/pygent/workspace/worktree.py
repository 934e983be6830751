"""Creates a git worktree for a session, so that several sessions can work on one repository."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from pygent.config.folders import WORKTREES, project_state
from pygent.errors import UsageError
from pygent.workspace.own_git import GitError, run_git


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
    _add_submodules(top, path)
    project = path / root.relative_to(top)
    project = project if project.is_dir() else path
    link = project_state(root) / WORKTREES / project_state(project).name
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(project)
    return Worktree(path, branch, project)


def _add_submodules(source: Path, target: Path) -> None:
    """Clone each submodule that the user has checked out from that checkout, so that no network is needed."""
    for entry in run_git(target, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith("160000 "):
            details, _, name = entry.partition("\t")
            if (source / name / ".git").exists():
                problem = f"could not check out the submodule {name} in {target}"
                _git(target, problem, "clone", "--quiet", "--no-checkout", "--", str(source / name), name)
                _git(target / name, problem, "checkout", "--quiet", "--detach", details.split()[1])
                if url := run_git(source / name, "config", "remote.origin.url", max_status=1).strip():
                    _git(target / name, problem, "config", "remote.origin.url", url)
                _add_submodules(source / name, target / name)


def _git(folder: Path, problem: str, *arguments: str) -> str:
    try:
        return run_git(folder, *arguments).removesuffix("\n")
    except GitError as error:
        raise UsageError(f"--worktree {problem}. {error}".strip()) from None
