"""Finds a repository's git folders, and the files in the project that its config makes git read or run."""

import os
import re
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pygent.config.records import read_record, write_record
from pygent.errors import ToolError
from pygent.workspace.sandbox.finder import DEPENDENCIES, Finder, PathRule
from pygent.workspace.sandbox.mounts import Mount, real

MAX_REPOSITORIES = 32  # Each costs a few mounts. In further ones, git is read-only.
RECORD = "repositories.json"
REASON = "it decides what the user's own git runs"


@dataclass(frozen=True)
class Repository:
    """A working tree and its git folders.

    Attributes:
        folder: Has its HEAD and index.
        common: Has its objects, refs and config. It differs from `folder` in a linked worktree.
        config: Each setting that applies, as the file that sets it, its key and its value.
    """

    worktree: Path
    folder: Path
    common: Path
    config: Sequence[tuple[Path, str, str]]

    def setting(self, key: str) -> str:
        """The value of a setting, by its key in lower case, or an empty string."""
        return next((value for _, name, value in reversed(self.config) if name == key), "")

    @property
    def algorithm(self) -> str:
        """Its hash function."""
        return "sha256" if self.setting("extensions.objectformat") == "sha256" else "sha1"

    @property
    def is_ordinary(self) -> bool:
        """Whether its state is in plain files of its own: it has no split index, and none is a symlink."""
        names = ("HEAD", "index", "refs", "logs", "packed-refs", "objects", "objects/pack")
        paths = [folder / name for folder in (self.folder, self.common) for name in names]
        return not any(path.is_symlink() for path in paths) and not any(self.folder.glob("sharedindex.*"))

    def control_files(self) -> Iterator[Mount]:
        """Yield the hooks and the included config files, wherever they are. They need not exist."""
        hooks = self.worktree / (os.path.expanduser(self.setting("core.hookspath")) or self.common / "hooks")
        if hooks.name == "_":  # Husky's hooks run the scripts of the same name one level up.
            hooks = hooks.parent
        if not self.worktree.is_relative_to(real(hooks)):
            yield Mount(hooks, "read-only", reason=REASON, pinned=True, placeholder="folder")
        with suppress(OSError), os.scandir(hooks) as entries:
            for hook in (entry.path for entry in entries if entry.is_symlink()):
                yield Mount(Path(hook), "read-only", reason=REASON, pinned=True)
        for origin, key, value in self.config:
            if re.fullmatch(r"include(if\..*)?\.path", key):
                path = origin.parent / os.path.expanduser(value)
                yield Mount(path, "read-only", reason=REASON, pinned=True, placeholder="file")


class Repositories:
    """The repositories in the project. It is searched once a turn, and again if one of them has moved or changed.

    Attributes:
        git: The git program, if it is installed.
    """

    def __init__(self, folders: Sequence[Path], git: str | None) -> None:
        self.git = git
        self._tops = [folder / ".git" for folder in folders]
        rules = [PathRule(folder, None, lambda path: path.endswith("/.git"), "denied", "") for folder in folders]
        self._finder = Finder(rules, DEPENDENCIES)
        self._record_root = folders[0]
        self._followed: dict[Path, int] = {}
        self._entries: list[Path] = []
        self._opened: list[Repository] = []
        self._stamps: list[tuple[int, int] | None] | None = None

    def forget(self) -> None:
        """Search again for the next command."""
        self._stamps = None

    def current(self) -> tuple[list[Path], list[Repository]]:
        """Every `.git`, outermost first, and the repositories of those that are valid."""
        if self._stamps != self._take_stamps():
            found = set(filter(os.path.lexists, [*self._tops, *self._out_of_sight()]))
            with suppress(ToolError):  # The project is too large to search.
                found.update(mount.path for mount in self._finder.find() if mount.path.name == ".git")
            self._entries = sorted(found, key=lambda path: (path not in self._tops, len(path.parts), path))
            opened = (self.git and open_repository(path.parent, self.git) for path in self._entries[:MAX_REPOSITORIES])
            self._opened = [repository for repository in opened if repository]
            self._stamps = self._take_stamps()
            self._follow(found.difference(self._tops))
        return self._entries, self._opened

    def close(self) -> None:
        """Record where the repositories are now."""
        self._out_of_sight()
        self._follow(())

    def _follow(self, entries: Iterable[Path]) -> None:
        """Hold each nested repository open, so that it can be found wherever it is moved to."""
        while self._followed:
            os.close(self._followed.popitem()[1])
        for entry in list(entries)[:MAX_REPOSITORIES] if sys.platform == "linux" else ():
            with suppress(OSError):
                self._followed[entry] = os.open(entry.parent, os.O_RDONLY | os.O_DIRECTORY)

    def _out_of_sight(self) -> list[Path]:
        """The repositories that have been moved to a folder that the search skips, now or in an earlier session."""
        recorded = read_record(self._record_root, RECORD).get("moved", [])
        places = [Path(os.readlink(f"/proc/self/fd/{descriptor}"), ".git") for descriptor in self._followed.values()]
        moved = [str(path) for path in places if path not in self._followed and set(path.parts) & set(DEPENDENCIES)]
        if (names := sorted(filter(os.path.lexists, {*recorded, *moved}))) != recorded:
            with suppress(OSError):
                write_record(self._record_root, RECORD, {"moved": names})
        return [path for path in map(Path, names) if real(path.parent) == path.parent]

    def _take_stamps(self) -> list[tuple[int, int] | None]:
        return [*map(_stamp, (*self._tops, *self._entries, *(each.common / "config" for each in self._opened)))]


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_ino, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
    return None


def open_repository(worktree: Path, git: str) -> Repository | None:
    """The repository whose `.git` is in a folder, if that is valid.

    A command may have written a `.git` file, to get at some other repository. So the git folder must point back.
    """
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        entry = worktree / ".git"
        is_link = not entry.is_dir()
        folder = real(worktree / _line(entry).removeprefix("gitdir: ")) if is_link else entry
        common = real(folder / _line(folder / "commondir")) if (folder / "commondir").exists() else folder
        if entry.is_symlink() or (common != folder and folder.parent != common / "worktrees"):
            return None
        if not ((folder / "HEAD").is_file() and (common / "objects").is_dir()):
            return None
        repository = Repository(worktree, folder, common, _config(folder, git))
        if common != folder:
            return repository if real(folder / _line(folder / "gitdir")) == entry else None
        if not is_link or real(folder / repository.setting("core.worktree")) == worktree:
            return repository
    return None


def _line(path: Path) -> str:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    with path.open("rb") as file:
        return os.fsdecode(file.readline(4096)).rstrip("\r\n")


def _config(folder: Path, git: str) -> list[tuple[Path, str, str]]:
    argv = [git, f"--git-dir={folder}", "config", "--list", "--show-origin", "-z"]
    done = subprocess.run(argv, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    fields = os.fsdecode(done.stdout).split("\0")
    return [
        (Path(origin.removeprefix("file:")), *entry.partition("\n")[::2])
        for origin, entry in zip(fields[::2], fields[1::2], strict=False)
    ]
