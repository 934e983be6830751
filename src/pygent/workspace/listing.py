"""Which files a project has, by git's rules for ignoring, with or without git."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from pygent.errors import ToolError
from pygent.workspace.paths import Workspace

Rules = list[tuple[str, GitIgnoreSpec]]  # Each with the folder that it is relative to; the deepest last.
NEVER_LISTED = (".git", "/.pygent/sessions/")


def list_files(workspace: Workspace, path: str = ".", pattern: str | None = None) -> list[str]:
    """The visible files at or under a path, sorted, named as they are shown.

    Args:
        workspace: The project.
        path: A folder or a file.
        pattern: Keep only files that match this `.gitignore`-style glob, from the root or from `path`.
    """
    start = workspace.resolve(path)
    if not start.exists():
        raise ToolError(f"{path} does not exist. Call list_files with no path to see the project.")
    if not start.is_dir():
        return [workspace.name(start)]
    base = workspace.root if start.is_relative_to(workspace.root) else start
    prefix = "" if start == base else f"{start.relative_to(base)}/"
    hidden = GitIgnoreSpec.from_lines([*NEVER_LISTED, *workspace.exclude])
    names = [name for name in _unignored(base) if name.startswith(prefix) and not hidden.match_file(name)]
    if pattern:
        wanted = GitIgnoreSpec.from_lines([pattern])
        names = [name for name in names if wanted.match_file(name) or wanted.match_file(name.removeprefix(prefix))]
    return sorted(names if base == workspace.root else (str(base / name) for name in names))


def _unignored(base: Path) -> set[str]:
    """Ask git where there is a repository, since only it knows the tracked files and the user's own excludes."""
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    if (base / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            listed = subprocess.run(command, cwd=base, capture_output=True, check=True).stdout
            return {name for name in os.fsdecode(listed).split("\0") if os.path.isfile(f"{base}/{name}")}
    return set(_walk(base, "", []))


def _walk(base: Path, folder: str, rules: Rules) -> Iterator[str]:
    with suppress(OSError, ValueError):
        lines = os.fsdecode((base / folder / ".gitignore").read_bytes()).splitlines()
        rules = [*rules, (folder, GitIgnoreSpec.from_lines(lines))]
    with suppress(OSError):
        for entry in list(os.scandir(base / folder)):
            name = folder + entry.name
            if entry.is_dir(follow_symlinks=False):
                if entry.name != ".git" and not _ignored(f"{name}/", rules):
                    yield from _walk(base, f"{name}/", rules)
            elif entry.is_file() and not _ignored(name, rules):
                yield name


def _ignored(name: str, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(name.removeprefix(folder)).include) is not None:
            return verdict
    return False
