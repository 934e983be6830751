"""The project's folder, and the resolving of paths that the model gives."""

import os
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.errors import ToolError
from pygent.workspace.process import Command

MAX_OUTPUT = 30_000


class Workspace:
    """The folder that an agent works in.

    Attributes:
        root: The project's folder, with symlinks resolved.
        exclude: Patterns of files to hide from listing and search.
        searchable: Whether a file, by its display name, may be quoted to a call that did not ask to read it.
        redact: Redacts the secrets in a text. Call it before cutting one, since half a secret is not recognised.
        known: For each file that the model has read or written, digests of the contents that it knows.
        uncovered: The paths that undo could not bring back, each with the reason. Undo sets it before each command.
        background: The commands that were started in the background, by their number.
    """

    def __init__(self, settings: Settings, searchable: Callable[[str], bool]) -> None:
        self.root = settings.root
        self.exclude = settings.context.exclude
        self.searchable = searchable
        self.redact = partial(redact, settings=settings)
        self.known: dict[Path, set[str]] = {}
        self.uncovered: dict[Path, str] = {}
        self.background: dict[int, Command] = {}

    def resolve(self, path: str, *, follow: bool = True) -> Path:
        """Resolve a path against the project. Without `follow`, a symlink at the end of the path is not followed."""
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.")
        joined = self.root / os.path.expanduser(path)
        if not (path.isascii() and " " not in path) and not os.path.lexists(joined):
            joined = _existing_spelling(joined)
        if follow or joined.name == "..":
            return Path(os.path.realpath(joined))
        return Path(os.path.realpath(joined.parent), joined.name)

    def name(self, path: Path) -> str:
        """The display name of a resolved path: relative inside the project, absolute outside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def _existing_spelling(path: Path) -> Path:
    """Replace each missing part of a path with the one existing name that looks the same, if there is one.

    macOS stores accents as separate characters, and puts a narrow space in the names of screenshots.
    """
    found = Path(path.anchor)
    for part in path.parts[1:]:
        alike = []
        if not os.path.lexists(found / part):
            with suppress(OSError):
                alike = [name for name in os.listdir(found) if _appearance(name) == _appearance(part)]
        found /= alike[0] if len(alike) == 1 else part
    return found


def _appearance(name: str) -> str:
    return "".join(" " if unicodedata.category(c) == "Zs" else c for c in unicodedata.normalize("NFC", name))
