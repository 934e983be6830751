"""Decides what a folder holds: the user's work, ignored data, or what can be regenerated."""

import os
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import config_folder
from pygent.errors import PygentError
from pygent.workspace.globs import Globs, ignore_lines
from pygent.workspace.undo.states import lineage

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
OTHER_VERSION_CONTROL = (".hg", ".svn", ".jj")
_ALWAYS_REGENERABLE = Globs([*CACHES, "node_modules", ".venv", ".tox", ".nox"])
# Source folders can have these names too, so they count only where git ignores them.
_REGENERABLE_IF_IGNORED = Globs(
    """
    build _build .build cmake-build-* dist dist-newstyle target obj _site DerivedData zig-out storybook-static
    vendor deps bower_components Pods venv .eggs *.egg-info __pypackages__ .pixi .pnpm-store elm-stuff .stack-work
    cache .cache *-cache *_cache coverage htmlcov .nyc_output .gradle .dart_tool .direnv
    .next .nuxt .output .svelte-kit .angular .astro .turbo .vite .docusaurus .expo .nx
    """.split()  # noqa: SIM905
)
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "conda-meta")
_ANY_FILE = "\x01"  # A name that only a bare wildcard matches.


class Coverage:
    """Classifies the paths of a project by name, from git's ignore files. It reads each once, and does not run git."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[str, tuple[Globs, bool]] = {}

    def is_regenerable(self, name: str) -> bool:
        """Return whether a path is, or is in, a folder of dependencies, caches or build output."""
        is_ignored = False
        for step in reversed(list(lineage(name))):
            is_ignored = is_ignored or self.is_ignored_folder(step)
            if self.is_regenerable_folder(step, is_ignored=is_ignored) and (self._root / step).is_dir():
                return True
        return False

    def is_regenerable_folder(self, name: str, *, is_ignored: bool) -> bool:
        """Return whether this very folder holds dependencies, a cache or build output."""
        leaf = os.path.basename(name)
        path = os.path.join(self._root, name)
        if _ALWAYS_REGENERABLE.verdict(leaf):
            return self._verdict(name, "/") is not False  # A `!name/` line says that it is source.
        if not is_ignored:
            return os.access(f"{path}/pyvenv.cfg", os.F_OK) and os.access(f"{path}/bin/activate", os.F_OK)
        looks_so = _REGENERABLE_IF_IGNORED.verdict(leaf) or any(os.path.lexists(f"{path}/{one}") for one in _MARKERS)
        return looks_so and not os.path.lexists(f"{path}/.git")

    def is_ignored_folder(self, name: str) -> bool:
        """Return whether git ignores this very folder, or all that is in it, as with `data/*`."""
        return bool(self._verdict(name, "/") or self._verdict(f"{name}/{_ANY_FILE}", ""))

    def is_ignored_file(self, name: str) -> bool:
        """Return whether a pattern for files matches this one."""
        return bool(self._verdict(name, ""))

    def holds_more_than(self, name: str, limit: int, *, is_ignored: bool) -> bool:
        """Return whether a folder holds more paths than this, apart from regenerable ones. It counts no further."""
        waiting = [(name, is_ignored)]
        while waiting:
            folder, is_ignored = waiting.pop()
            with suppress(OSError), os.scandir(self._root / folder) as entries:
                for entry in entries:
                    limit -= 1
                    if limit < 0:
                        return True
                    if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                        child = f"{folder}/{entry.name}"
                        # An ignored folder in one that is not ignored has a limit of its own.
                        if (is_ignored or not self.is_ignored_folder(child)) and not self.is_regenerable_folder(
                            child, is_ignored=is_ignored
                        ):
                            waiting.append((child, is_ignored))
        return False

    def _verdict(self, name: str, ending: str) -> bool | None:
        folder = name
        while True:
            folder = os.path.dirname(folder)
            globs, is_top = self._rules.get(folder) or self._read_rules(folder)
            verdict = globs.verdict(name[len(folder) :].lstrip("/") + ending)
            if verdict is not None or is_top:
                return verdict

    def _read_rules(self, folder: str) -> tuple[Globs, bool]:
        path = os.path.join(self._root, folder)
        files = [f"{path}/.gitignore"]
        if is_top := folder in ("", "/") or os.access(f"{path}/.git", os.F_OK):
            files[:0] = [f"{config_folder().parent}/git/ignore", f"{path}/.git/info/exclude"]
        lines = []
        for file in files:
            with suppress(PygentError):  # An ignore file that is too large ignores nothing.
                lines += ignore_lines(Path(file))
        self._rules[folder] = Globs(lines) if lines else _NO_RULES, is_top
        return self._rules[folder]


_NO_RULES = Globs([])
