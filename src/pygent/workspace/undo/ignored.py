"""Which folders undo leaves out."""

from pathlib import Path

from pygent.config.folders import config_folder
from pygent.workspace.globs import Globs, ignore_lines

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
_DEFAULTS = (*CACHES, "node_modules", ".venv", ".tox", ".hg", ".svn", ".jj")


class IgnoredFolders:
    """Decides whether a folder is ignored, from git's ignore files. It reads each once, and does not run git."""

    def __init__(self, root: Path) -> None:
        self._root = root
        standing = [
            *ignore_lines(config_folder().parent / "git" / "ignore"),
            *ignore_lines(root / ".git" / "info" / "exclude"),
        ]
        self._globs = {"": Globs([*_DEFAULTS, *standing, *ignore_lines(root / ".gitignore")])}

    def __contains__(self, name: str) -> bool:
        if ignore_lines(self._root / name / ".gitignore") == ["*"]:  # As virtual environments and caches do.
            return True
        folder = name
        while folder:
            folder = folder.rpartition("/")[0]
            if folder not in self._globs:
                self._globs[folder] = Globs(ignore_lines(self._root / folder / ".gitignore"))
            verdict = self._globs[folder].verdict(f"{name[len(folder) :].lstrip('/')}/")
            if verdict is not None:
                return verdict
        return False
