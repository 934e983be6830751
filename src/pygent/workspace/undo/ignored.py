"""Which folders undo leaves out."""

import os
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import config_folder
from pygent.workspace.globs import Globs

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
_DEFAULTS = (*CACHES, "node_modules", ".venv", ".tox", ".hg", ".svn", ".jj")


class IgnoredFolders:
    """Judges folders by git's ignore files, which it reads once each. It needs no git."""

    def __init__(self, root: Path) -> None:
        self._root = root
        standing = [*_lines(config_folder().parent / "git" / "ignore"), *_lines(root / ".git" / "info" / "exclude")]
        self._globs = {"": Globs([*_DEFAULTS, *standing, *_lines(root / ".gitignore")])}

    def __contains__(self, name: str) -> bool:
        if _lines(self._root / name / ".gitignore") == ["*"]:  # How virtual environments and caches hide themselves.
            return True
        folder = name
        while folder:
            folder = folder.rpartition("/")[0]
            if folder not in self._globs:
                self._globs[folder] = Globs(_lines(self._root / folder / ".gitignore"))
            verdict = self._globs[folder].verdict(f"{name[len(folder) :].lstrip('/')}/")
            if verdict is not None:
                return verdict
        return False


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file():
            lines = os.fsdecode(path.read_bytes()).removeprefix("\ufeff").splitlines()
            return [line for line in lines if line.strip() and not line.startswith("#")]
    return []
