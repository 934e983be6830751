"""Which paths of a draft are dependencies, caches or build output, and so are never applied."""

from pathlib import Path

from pygent.workspace.globs import Globs
from pygent.workspace.undo.coverage import Coverage

# Both sides write these all the time, so they would conflict for nothing.
_ARTEFACTS = Globs(["*.py[co]", "*.log", "*.tsbuildinfo", ".coverage*", "coverage.xml", ".*cache", ".DS_Store", "*.o"])


def is_regenerable(coverage: Coverage, name: str, *, is_folder: bool) -> bool:
    """Return whether this very path can be made again. A file must also be ignored by git."""
    if is_folder:
        return coverage.is_regenerable_folder(name, is_ignored=coverage.is_ignored_folder(name))
    return bool(_ARTEFACTS.verdict(Path(name).name)) and coverage.is_ignored_file(name)
