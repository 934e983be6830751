"""Finds the programs that pygent runs by itself. Commands can write to a folder of the project that is on PATH."""

import os
import shutil
from functools import lru_cache
from pathlib import Path

from pygent.config.folders import is_too_broad


def find_program(name: str, folder: Path) -> str:
    """Return the path of a program outside the project around a folder. If there is none, starting it fails."""
    return shutil.which(name, path=path_outside_project(folder)) or os.path.join("/usr/bin", name)


def path_outside_project(folder: Path) -> str:
    """Return PATH without the entries in the project around a folder, such as that of its virtual environment."""
    return _filtered(os.environ.get("PATH", os.defpath), folder)


@lru_cache(maxsize=64)
def _filtered(path: str, folder: Path) -> str:
    above = (each for each in folder.parents if not is_too_broad(each))
    projects = [folder, *(each for each in above if (each / ".git").exists() or (each / ".pygent").exists())]
    top = projects[-1]

    def is_outside(entry: str) -> bool:
        is_in_project = any(Path(each).is_relative_to(top) for each in (entry, os.path.realpath(entry)))
        return os.path.isabs(entry) and (is_too_broad(top) or not is_in_project)

    return os.pathsep.join(filter(is_outside, path.split(os.pathsep)))
