"""The private copy of one git folder, which is mounted over it and kept in step with it."""

import os
import re
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath

from pygent.workspace.sandbox.git.folder import Folder, Stamp
from pygent.workspace.sandbox.git.objects import add_object, new_objects
from pygent.workspace.sandbox.git.plumbing import Index, Plumbing
from pygent.workspace.sandbox.git.repositories import REASON, Repository, open_repository
from pygent.workspace.sandbox.git.state import RESERVED_REFS, UnsafeChangeError, is_shared_state, is_state, safe_content
from pygent.workspace.sandbox.mounts import Mount

LOCK_SECONDS = 1.0
RESCUED = "refs/pygent/rescued"

_STORES = ("objects", "lfs/objects")
# These start empty. git finds the existing objects as alternates.
_SCRATCH = ("objects", "lfs", "rr-cache")
_UNUSED = ("description", "branches", "gc.log", "gc.pid")
_CONTROL = {"config", "config.worktree", "commondir", "hooks", "info", "modules", "worktrees"}
_CONFLICT = "the repository was also changed outside the sandbox. Run it again"


class Mirror:
    """A copy of a git folder's state. It holds no config, hooks or existing objects: those are mounted read-only.

    Args:
        path: The git folder: the repository's `folder`, or its `common` one.
        repository: The repository.
        git: The git program.
        private: Where to keep the copy.
        links: A lasting folder, hidden in the sandbox, for the path that leads to the existing objects.

    Attributes:
        path: Where the git folder is now.
        index: What the real index holds.
    """

    def __init__(self, path: Path, repository: Repository, git: str, private: Path, links: Path) -> None:
        self.path = path
        self.index = Index()
        self._git = git
        self._is_state = is_state if path == repository.folder else is_shared_state
        self._has_objects = path == repository.common
        self._source = Path(tempfile.mkdtemp(dir=private))
        self._link = links / str(path.stat().st_ino)
        with ExitStack() as stack:

            def opened(path: Path, *, is_disposable: bool = False) -> Folder:
                folder = Folder(path, is_disposable=is_disposable)
                stack.callback(folder.close)
                return folder

            self._original = opened(path)
            self._copy = opened(self._source, is_disposable=True)
            self._worktree = opened(repository.worktree)
            objects = opened(repository.common).location / "objects"
            self._plumbing = Plumbing(git, private, objects, repository.algorithm)
            self.close = stack.pop_all().close
        # Each side's files as they were when the two last agreed.
        self._outside: dict[str, Stamp] = {}
        self._inside: dict[str, Stamp] = {}
        self._added: set[str] = set()
        self._mounted: set[str] = set()
        self._hidden: Collection[str] = ()
        self._skipped: list[str] = []

    def mounts(self) -> Iterator[Mount]:
        """Prepare the copy for a command, and yield what to mount."""
        yield Mount(self.path, "writable", self._source, "undo has no copy of git's objects")
        for name in self._original.names():
            is_state = self._is_state(name) or self._is_state(f"{name}/")
            if is_state or name in _SCRATCH or name in _UNUSED or name.endswith(".lock"):
                continue
            self._mounted.add(name)
            entry = self.path / name
            if entry.is_symlink():  # A mount would follow it, perhaps to something hidden.
                self._copy.remove(name)
                (self._copy.location / name).symlink_to(os.readlink(entry))
                continue
            if entry.is_dir():
                self._copy.make_folder(name)
            elif not self._copy.stamp(name):
                self._copy.write(name, b"")
            yield Mount(entry, "read-only", reason=REASON)
        if self._has_objects:
            yield from self._object_mounts()

    def pull(self, hidden: Collection[str]) -> None:
        """Copy in what has changed outside.

        Args:
            hidden: The paths in the working tree that commands cannot see. The copy of the index marks them
                skip-worktree, so that git does not take them for deleted.
        """
        outside = self._original.scan(self._is_state)
        changed = _differing(outside, self._outside)
        if hidden != self._hidden and "index" in outside:
            changed.add("index")
        self._hidden = hidden
        for name in sorted(changed, key=lambda name: name in outside):
            content = self._original.read(name) if name in outside else None
            if name == "index":
                self.index = self._plumbing.read_index(content)
                self._skipped = self.index.files(hidden, skipped=False)
                content = content and self._plumbing.set_skip_worktree(content, self._skipped, skip=True)
            if content is None:
                _remove(self._copy, name)
            else:  # With its mtime, from which git tells whether it can trust the index.
                self._copy.write(name, content, outside[name][2])
            _record(self._inside, name, self._copy.stamp(name))
        self._outside = outside

    def push(self, *, is_idle: bool) -> None:
        """Copy out what commands have changed. `is_idle` says that none is running.

        Raises:
            UnsafeChangeError: The changes were dropped, all together. The next `pull` restores the copy.
        """
        inside = self._copy.scan(self._is_state)
        changed = _differing(inside, self._inside)
        self._inside = inside
        try:
            for name in new_objects(self._copy) - self._added if self._has_objects else ():
                self._added.add(name)
                add_object(name, self._copy, self._original, self._plumbing)
            try:
                self._write(self._checked(changed, is_idle=is_idle))
            except UnsafeChangeError as error:
                raise UnsafeChangeError(". ".join([str(error), *self._rescue(changed)])) from None
        except UnsafeChangeError:
            self._outside |= dict.fromkeys(changed, (0, 0, 0, 0))
            raise

    def tidy(self) -> list[str]:
        """Delete all that is not state, once no command runs. Returns the config among it, which was not kept."""
        strays = [
            name
            for name in self._copy.names()
            if not (self._is_state(name) or self._is_state(f"{name}/") or name in self._mounted or name == "objects")
        ]
        stores = [f"objects/{name}" for name in self._copy.names("objects") if name != "info"]
        locks = self._copy.scan(lambda name: name.startswith("refs/")) if strays else {}
        for name in (*strays, *(stores if self._added else ()), *(name for name in locks if name.endswith(".lock"))):
            self._copy.remove(name)
        self._added.clear()
        reserved = [f"refs/{name}" for name in self._copy.names("refs") if name.lower() in RESERVED_REFS]
        for name in reserved:
            self._copy.remove(name)
        return sorted([*_CONTROL.intersection(strays), *reserved])

    def _object_mounts(self) -> Iterator[Mount]:
        # A clone copies the path of the alternates, so outside the sandbox that path leads to the objects too.
        if not self._link.is_symlink() or self._link.readlink() != self.path:
            self._link.unlink(missing_ok=True)
            with suppress(FileExistsError):
                self._link.symlink_to(self.path)
        alternates = os.fsencode(self._link / "objects") + b"\n"
        if self._copy.read("objects/info/alternates") != alternates:
            self._copy.write("objects/info/alternates", alternates)
        for name in ("refs", "objects/pack"):
            self._copy.make_folder(name)
        for name in _STORES:
            if (store := self.path / name).is_dir() and store.resolve() == store:
                yield Mount(self._link / name, "read-only", store, REASON)

    def _checked(self, changed: Iterable[str], *, is_idle: bool) -> dict[str, bytes | None]:
        """Return the safe content of each changed file, leaving out those that need no change."""
        contents = {}
        for name in changed:
            stamp = self._original.stamp(name)
            old = self._original.read(name) if stamp else None
            new = self._copy.read(name) if name in self._inside else None
            if new is not None or not self._is_log_of_deleted_ref(name):
                new = safe_content(name, old, new)
            if name == "index" and new:
                new = self._checked_index(old, new, is_idle=is_idle)
            elif stamp != self._outside.get(name) and new != old:
                raise UnsafeChangeError(_CONFLICT)
            if new != old:
                contents[name] = new
                _record(self._outside, name, stamp)
        return contents

    def _rescue(self, changed: Iterable[str]) -> Iterator[str]:
        """Keep the commits of dropped refs, since a stash may hold the user's work. Yields a phrase each."""
        for name in sorted(name for name in changed if name.startswith("refs/") and name in self._inside):
            tip = self._copy.read(name) or b""
            if self._has_objects and re.fullmatch(rb"[0-9a-f]{40,64}\n", tip) and tip != self._original.read(name):
                self._original.write(f"{RESCUED}/{tip.decode().strip()}", tip)
                yield f"{name} would be {tip.decode().strip()}, which is kept under {RESCUED}"

    def _is_log_of_deleted_ref(self, name: str) -> bool:
        ref = name.removeprefix("logs/")
        if ref == name or ref in self._inside:
            return False
        return b" %s\n" % os.fsencode(ref) not in (self._copy.read("packed-refs") or b"")

    def _checked_index(self, old: bytes | None, new: bytes, *, is_idle: bool) -> bytes | None:
        index = self._plumbing.read_index(new)
        if skipped := index.files(self._skipped, skipped=True):
            new = self._plumbing.set_skip_worktree(new, skipped, skip=False)
            index = self._plumbing.read_index(new)
        if index.listing == self.index.listing:  # It was only refreshed, as editors and `git status` do.
            return old
        if self._plumbing.read_index(old).listing != self.index.listing:
            raise UnsafeChangeError(_CONFLICT)
        for name in index.submodules - self.index.submodules:
            # The user's `git status` would enter it, and obey its config.
            if os.path.lexists((folder := self._worktree.location.resolve() / name) / ".git"):
                inner = open_repository(folder, self._git)
                if not (inner and inner.folder.is_relative_to(self._original.location.resolve() / "modules")):
                    raise UnsafeChangeError(f"{name} is another repository, and cannot be added. Leave it out")
            elif not is_idle:  # A command that still runs could put a repository there.
                raise UnsafeChangeError(f"{name} is a new submodule. Stop the background commands, and run it again")
        return new

    def _write(self, contents: dict[str, bytes | None]) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        while locked := [name for name in contents if self._original.stamp(f"{name}.lock")]:
            if time.monotonic() > deadline:
                raise UnsafeChangeError(f"another git holds {self.path / locked[0]}.lock")
            time.sleep(0.02)
        if any(self._original.stamp(name) != self._outside.get(name) for name in contents):
            raise UnsafeChangeError(_CONFLICT)

        def order(name: str) -> tuple[bool, bool, str]:
            """No ref is missing at any moment, and `refs/a` is deleted before `refs/a/b` is written."""
            packs_refs = contents[name] is not None and name.startswith(("packed-refs", "reftable/"))
            return not packs_refs, contents[name] is not None, name

        for name in sorted(contents, key=order):
            if (content := contents[name]) is None:
                _remove(self._original, name)
            else:
                self._original.write(name, content, self._inside[name][2])
            _record(self._outside, name, self._original.stamp(name))
        if "index" in contents:
            self.index = self._plumbing.read_index(contents["index"])


def _differing(now: dict[str, Stamp], before: dict[str, Stamp]) -> set[str]:
    return {name for name, _ in now.items() ^ before.items()}


def _record(stamps: dict[str, Stamp], name: str, stamp: Stamp | None) -> None:
    if stamp:
        stamps[name] = stamp
    else:
        stamps.pop(name, None)


def _remove(folder: Folder, name: str) -> None:
    """Delete a file, and the folders that this leaves empty: an empty `rebase-merge` still means a rebase."""
    folder.remove(name)
    for parent in map(str, PurePosixPath(name).parents):
        if parent not in (".", "refs", "refs/heads", "refs/tags"):
            folder.remove_if_empty(parent)
