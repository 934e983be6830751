"""The project's folder, and the resolving of paths that the model gives."""

import os
from collections.abc import Callable
from pathlib import Path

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
        known: For each file that the model has read or written, digests of the contents that it knows.
        background: The commands that were started in the background, by their number.
    """

    def __init__(self, settings: Settings, searchable: Callable[[str], bool]) -> None:
        self.root = settings.root
        self.exclude = settings.context.exclude
        self.searchable = searchable
        self.known: dict[Path, set[str]] = {}
        self.background: dict[int, Command] = {}

    def resolve(self, path: str, *, follow: bool = True) -> Path:
        """Resolve a path against the project. Without `follow`, a symlink at the end of the path is not followed."""
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.")
        joined = self.root / os.path.expanduser(path)
        if follow or joined.name == "..":
            return Path(os.path.realpath(joined))
        return Path(os.path.realpath(joined.parent), joined.name)

    def name(self, path: Path) -> str:
        """The display name of a resolved path: relative inside the project, absolute outside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
