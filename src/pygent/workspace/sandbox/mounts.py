"""What a sandbox does with a path. Both backends take a list of these."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pygent.errors import PygentError, ToolError

MAX_MOUNTS = 1000  # bubblewrap takes 9,000 arguments, and slows down long before that.


class NoSandboxError(PygentError):
    """No sandbox is available on this system."""


@dataclass(frozen=True)
class Mount:
    """The access to a path and to everything below it, unless a deeper mount says otherwise.

    Attributes:
        path: Absolute, with symlinks resolved.
        access: A `hidden` path looks empty. A `denied` one cannot be read, so nothing mistakes it for an empty file.
            A `symlink` leads to `source`, and costs less than a mount.
        source: What appears at the path, if not the path itself.
        reason: Why it is restricted, for the model.
        pinned: Whether the folders above it are kept from being renamed. That would free the path, and expose the
            renamed one to the next command.
        placeholder: What to create if the path is missing, so that a command cannot create it.
    """

    path: Path
    access: Literal["writable", "read-only", "hidden", "denied", "symlink"]
    source: Path | None = None
    reason: str = ""
    pinned: bool = False
    placeholder: Literal["folder", "file"] | None = None


class Placeholders:
    """Empty files and folders that exist only to be mounted over, while commands run.

    Attributes:
        symlinks: Those that lead to a protected path, with their targets. Nothing can be mounted over a symlink.
    """

    def __init__(self) -> None:
        self._made: list[Path] = []
        self.symlinks: dict[Path, str] = {}

    def restore_symlinks(self, *, forget: bool) -> list[str]:
        """Put back the symlinks that a command has replaced. Returns a note for each."""
        notes = []
        for link, target in self.symlinks.items():
            with suppress(OSError):
                if real(link.parent) == link.parent and not (link.is_symlink() and os.readlink(link) == target):
                    set_aside(link)
                    link.symlink_to(target)
                    notes.append(f"[{link} leads to a protected path, so it was put back.]")
        if forget:
            self.symlinks.clear()
        return notes

    def make(self, mount: Mount) -> None:
        """Create a mount's missing path, and its parents."""
        with suppress(OSError):
            for path in (*reversed(mount.path.parents), mount.path):
                if not os.path.lexists(path):
                    if path == mount.path and mount.placeholder == "file":
                        path.touch(exist_ok=False)
                    else:
                        path.mkdir()
                    self._made.append(path)

    def remove(self) -> None:
        """Remove those that are still empty."""
        while self._made:
            path = self._made.pop()
            with suppress(OSError):
                if real(path) != path:
                    continue
                if path.is_dir():
                    path.rmdir()
                elif not path.stat().st_size:
                    path.unlink()


class MountTable:
    """The mounts for one command. For any path, the nearest mount at or above it decides."""

    def __init__(self, mounts: Iterable[Mount], placeholders: Placeholders | None = None) -> None:
        self._mounts = {mount.path.parts: mount for mount in mounts}
        self._placeholders = placeholders

    def __iter__(self) -> Iterator[Mount]:
        """Yield the mounts, with each folder before what it holds."""
        return (self._mounts[parts] for parts in sorted(self._mounts, key=len))

    def at(self, path: Path) -> Mount:
        """The mount that decides for a path."""
        parts = path.parts
        for length in range(len(parts), 0, -1):
            if mount := self._mounts.get(parts[:length]):
                return mount
        return Mount(Path("/"), "hidden")

    def is_writable(self, path: Path) -> bool:
        """Whether a command could change the user's own file at a path."""
        mount = self.at(path)
        return mount.access == "writable" and not mount.source

    def add(self, mounts: Iterable[Mount]) -> None:
        """Add mounts, in place of any at the same paths."""
        self._mounts |= {mount.path.parts: mount for mount in mounts}

    def restrict(self, mounts: Iterable[Mount]) -> None:
        """Take access away. Unlike `add`, this never brings a hidden path into sight."""
        for mount in mounts:
            if (resolved := real(mount.path)) != mount.path:
                self._note_symlinks(mount.path)
            self._restrict(replace(mount, path=resolved))
            if len(self._mounts) > MAX_MOUNTS:
                raise ToolError(
                    f"The command did not run: the sandbox would have to protect over {MAX_MOUNTS:,} paths, such as "
                    f"{mount.path} ({mount.reason}). Use the file tools, or ask for a rule that names a folder."
                )

    def _restrict(self, mount: Mount) -> None:
        path = mount.path
        if os.path.isdir(path):
            top = path.parts
            for below in [each for parts, each in self._mounts.items() if parts[: len(top)] == top != parts]:
                if mount.access != "read-only":
                    del self._mounts[below.path.parts]
                elif self.is_writable(below.path):
                    self.add([replace(mount, path=below.path)])
        above = self.at(path)
        is_writable = self.is_writable(path)
        is_readable = above.access == "read-only" and not above.source
        if not (is_writable or (is_readable and mount.access != "read-only")):
            return
        if is_writable and mount.placeholder and self._placeholders:
            self._placeholders.make(mount)
        if os.path.lexists(path):
            if is_writable and mount.pinned:
                self._pin_parents(path)
            self.add([mount])

    def _pin_parents(self, path: Path) -> None:
        """Make mount points of the folders above a path, since those cannot be renamed."""
        parents = path.parents[: len(path.parts) - len(self.at(path).path.parts)][:-1]
        self.add(Mount(parent, "writable", reason=f"it holds {path.name}") for parent in parents)

    def _note_symlinks(self, path: Path) -> None:
        for step in filter(Path.is_symlink, (*path.parents, path)):
            link = real(step.parent) / step.name
            if self._placeholders and self.is_writable(link):
                self._placeholders.symlinks.setdefault(link, os.readlink(link))
                self._pin_parents(link)


def set_aside(path: Path) -> str:
    """Rename a path so that it has no effect, and return its new name."""
    name = f"{path.name}-disabled-{os.urandom(3).hex()}"
    with suppress(FileNotFoundError):
        path.rename(path.with_name(name))
    return name


def real(path: Path | str) -> Path:
    """A path with its symlinks resolved, even if they form a loop."""
    return Path(os.path.realpath(path))


def existing(paths: Iterable[Path]) -> list[Path]:
    """Those of some paths that exist, resolved, each once."""
    return list(dict.fromkeys(real(path) for path in paths if os.path.exists(path)))


def is_under(path: Path, folders: Iterable[Path]) -> bool:
    """Whether a path is one of some folders, or lies in one."""
    parts = path.parts
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)
