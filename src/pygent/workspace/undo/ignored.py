"""Which folders undo leaves out."""

import os
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from pygent.config.folders import config_folder

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
_DEFAULTS = (*CACHES, "node_modules", ".venv", ".tox", ".hg", ".svn", ".jj")


class IgnoredFolders:
    """Judges folders by git's ignore files, which it reads once each. It needs no git."""

    def __init__(self, root: Path) -> None:
        self._root = root
        standing = [*_lines(config_folder().parent / "git" / "ignore"), *_lines(root / ".git" / "info" / "exclude")]
        self._specs = {"": _spec([*_DEFAULTS, *standing, *_lines(root / ".gitignore")])}

    def __contains__(self, name: str) -> bool:
        if _lines(self._root / name / ".gitignore") == ["*"]:  # How virtual environments and caches hide themselves.
            return True
        folder = name
        while folder:
            folder = folder.rpartition("/")[0]
            if folder not in self._specs:
                self._specs[folder] = _spec(_lines(self._root / folder / ".gitignore"))
            verdict = self._specs[folder].check_file(f"{name[len(folder) :].lstrip('/')}/").include
            if verdict is not None:
                return verdict
        return False


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file():
            lines = os.fsdecode(path.read_bytes()).removeprefix("\ufeff").splitlines()
            return [line for line in lines if line.strip() and not line.startswith("#")]
    return []


def _spec(lines: list[str]) -> GitIgnoreSpec:
    patterns = []
    for line in lines:
        # "x/**" ignores what is in x and not x itself, as "x/*" does. Git passes over a pattern that is not valid.
        with suppress(ValueError):
            patterns += GitIgnoreSpec.from_lines([line[:-1] if line.endswith("/**") else line]).patterns
    return GitIgnoreSpec(patterns)
