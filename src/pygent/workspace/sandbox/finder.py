"""Finds the paths that rules match. A mount needs a real path, so globs are expanded before each command."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from pygent.errors import ToolError
from pygent.workspace.sandbox.mounts import Mount

MAX_FOLDERS = 200_000
DEPENDENCIES = ("node_modules", ".venv", "venv", ".tox", "__pycache__")

_SETTLED_NS = 50_000_000  # A folder that changed more recently may change again with the same timestamp.


@dataclass(frozen=True)
class PathRule:
    """A rule for paths, in the sandbox's terms.

    Attributes:
        folder: The part of its glob before the first wildcard, resolved.
        depth: How many levels below that it can match: 0 for that path alone, and None for any number.
        matches: Whether it matches an absolute path.
        access: What becomes of the paths that it matches.
        reason: Why, for the model.
        is_folder: Whether the glob shows that `folder` is meant to be one, even if it does not exist yet.
    """

    folder: Path
    depth: int | None
    matches: Callable[[str], bool]
    access: Literal["read-only", "denied"]
    reason: str
    is_folder: bool = False

    def mount(self, path: Path) -> Mount:
        """The mount for a path that it matches."""
        return Mount(
            path, self.access, reason=self.reason, pinned=True, placeholder="folder" if self.is_folder else None
        )


@dataclass(frozen=True)
class _Listing:
    stamp: tuple[int, int] | None
    folders: list[str]
    mounts: list[Mount]


class Finder:
    """Expands rules, without entering the folders named in `skipped`. It lists a folder again only if it changed."""

    def __init__(self, rules: Sequence[PathRule], skipped: Collection[str] = ()) -> None:
        self._rules = sorted(rules, key=lambda rule: (rule.folder, rule.depth or 0, rule.access))
        self._skipped = tuple(f"/{name}" for name in skipped)
        self._listings: dict[tuple[int, str], _Listing] = {}

    def find(self) -> list[Mount]:
        """The mounts for all that the rules match now."""
        mounts = [rule.mount(rule.folder) for rule in self._rules if rule.depth == 0]
        globs = (rule for rule in self._rules if rule.depth != 0)
        listings: dict[tuple[int, str], _Listing] = {}
        for number, (_, rules) in enumerate(groupby(globs, lambda rule: (rule.folder, rule.depth))):
            mounts += self._walk(number, list(rules), listings)
        self._listings = listings
        return mounts

    def _walk(self, group: int, rules: list[PathRule], listings: dict[tuple[int, str], _Listing]) -> Iterator[Mount]:
        top = rules[0]
        waiting = [(str(top.folder), 1)]
        while waiting:
            folder, depth = waiting.pop()
            if len(listings) > MAX_FOLDERS:
                raise ToolError(
                    f"The command did not run: {top.folder} has over {MAX_FOLDERS:,} folders to check against the "
                    "permission rules. Ask the user to name a smaller folder in them."
                )
            try:
                listing = self._list(folder, rules, self._listings.get((group, folder)))
            except PermissionError:  # A command could make it readable again.
                yield Mount(Path(folder), "denied", reason="pygent cannot list it")
                continue
            except OSError:
                continue
            listings[group, folder] = listing
            yield from listing.mounts
            if depth != top.depth:
                waiting += [(below, depth + 1) for below in listing.folders]

    def _list(self, folder: str, rules: list[PathRule], earlier: _Listing | None) -> _Listing:
        status = os.stat(folder)
        stamp = (status.st_ino, status.st_ctime_ns)
        if earlier and earlier.stamp == stamp:
            return earlier
        listing = _Listing(stamp if time.time_ns() - status.st_ctime_ns > _SETTLED_NS else None, [], [])
        with os.scandir(folder) as entries:
            for entry in entries:
                rule = next((rule for rule in rules if rule.matches(entry.path)), None)
                if rule and not entry.is_symlink():  # As for the file tools, a symlink's target decides.
                    listing.mounts.append(rule.mount(Path(entry.path)))
                is_open = not (rule and rule.access == "denied") and not entry.path.endswith(self._skipped)
                if is_open and entry.is_dir(follow_symlinks=False):
                    listing.folders.append(entry.path)
        return listing
