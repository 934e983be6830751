"""Checks a `.git` that a command has created at the top of the project. No mount could protect it beforehand."""

import filecmp
import os
import re
from contextlib import suppress
from pathlib import Path

from pygent.workspace.sandbox.git.plumbing import Plumbing
from pygent.workspace.sandbox.git.repositories import open_repository
from pygent.workspace.sandbox.git.state import UnsafeChangeError
from pygent.workspace.sandbox.mounts import set_aside

_PLAIN_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)"
    r"|extensions\.(objectformat|refstorage)|user\.(name|email)|remote\..*\.(url|fetch)|branch\..*\.(remote|merge)"
)
_UNCHECKED = ("commondir", "config.worktree", "modules", "worktrees", "rebase-merge", "rebase-apply", "sequencer")


def disable_unless_plain(worktree: Path, git: str | None, private: Path) -> list[str]:
    """Rename a new `.git` that could make the user's git run a program. Returns a note for the model if it did."""
    if git and _is_plain(worktree, git, private):
        return []
    name = set_aside(worktree / ".git")
    return [
        f"[The new .git was renamed to {name}, because it has hooks, submodules or settings that could make the "
        "user's own git run programs. A plain `git init` is kept. Tell the user.]"
    ]


def disable_if_git_folder(folder: Path) -> list[str]:
    """Keep the project's own folder from counting as a git folder, whose config the user's git would obey."""
    if not (os.path.lexists(folder / "HEAD") and any(os.path.lexists(folder / name) for name in ("refs", "commondir"))):
        return []
    return [f"[HEAD was renamed to {set_aside(folder / 'HEAD')}, because the project cannot be a bare repository.]"]


def _is_plain(worktree: Path, git: str, private: Path) -> bool:
    folder = worktree / ".git"
    repository = open_repository(worktree, git)
    if not repository or repository.common != folder or any(os.path.lexists(folder / name) for name in _UNCHECKED):
        return False
    if any(path.is_symlink() for path in folder.iterdir()) or not repository.is_ordinary:
        return False
    if any(origin.is_relative_to(folder) and not _PLAIN_KEY.fullmatch(key) for origin, key, _ in repository.config):
        return False
    template = Path(os.path.expanduser(repository.setting("init.templatedir")))  # The user's own hooks come from it.
    with suppress(OSError, UnsafeChangeError):
        for hook in folder.glob("hooks/*"):
            if hook.suffix != ".sample" and not (template.is_absolute() and _is_same(hook, template / "hooks")):
                return False
        index = folder / "index"
        plumbing = Plumbing(git, private, folder / "objects", repository.algorithm)
        return not plumbing.read_index(index.read_bytes() if index.is_file() else None).submodules
    return False


def _is_same(hook: Path, folder: Path) -> bool:
    return hook.is_file() and filecmp.cmp(hook, folder / hook.name, shallow=False)
