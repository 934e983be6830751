"""What a command sees in `auto` mode: a writable project, in a read-only system without the user's credentials."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import draft_folder
from pygent.workspace.sandbox.caches import Caches, npmrc_without_secrets
from pygent.workspace.sandbox.call import SandboxedCall
from pygent.workspace.sandbox.finder import DEPENDENCIES, Finder, PathRule
from pygent.workspace.sandbox.git.mirrors import Mirrors
from pygent.workspace.sandbox.git.new_repository import disable_if_git_folder, disable_unless_plain
from pygent.workspace.sandbox.git.repositories import REASON, Repositories
from pygent.workspace.sandbox.layout import Layout
from pygent.workspace.sandbox.mounts import Mount, MountTable, Placeholders, existing, is_under, real

_TEMP = (Path("/tmp"), Path("/var/tmp"))
_RUNTIME = (Path("/run"), Path("/var/run"))
_CONTROL_FOLDERS = (".pygent", ".claude")
_SOCKET_REASON = "it leads to a program outside the sandbox"


class WritableView:
    """Lays out the sandbox for each command, and takes over what the command did to git.

    Attributes:
        lasting: The mounts that are the same for every command.
    """

    def __init__(self, layout: Layout, repositories: Repositories, rules: Sequence[PathRule]) -> None:
        self._layout = layout
        self._repositories = repositories
        self._finder = Finder(rules, (*DEPENDENCIES, ".git"))
        self._caches = Caches(layout.settings.root)
        self._placeholders = Placeholders()
        self._npmrc = self._copy_npmrc()
        self.lasting = list(self._lasting_mounts())
        self._without_git: dict[Path, bool] = {}  # Whether each had a file named HEAD.
        self._mirrors = None
        if repositories.git and sys.platform != "darwin":
            self._mirrors = Mirrors(repositories.git, layout.private, layout.state / "git-objects")

    def mounts(self, call: SandboxedCall, notes: list[str], *, with_git: bool) -> MountTable:
        """The mounts for one command. Without `with_git`, git's folders stay read-only."""
        layout = self._layout
        self._check_new_repositories(notes)
        entries, repositories = self._repositories.current()
        # A command that still runs can write to a `.git` that was made after it started.
        self._without_git |= {
            folder: self._without_git.get(folder, os.path.lexists(folder / "HEAD"))
            for folder in layout.folders
            if folder / ".git" not in entries
        }
        table = MountTable(self.lasting, self._placeholders)
        for repository in repositories:
            if table.at(repository.common).source or table.at(repository.common).access == "hidden":
                table.add([Mount(repository.common, "read-only", reason=REASON)])

        restricted = self._finder.find()
        waived = [path for path in layout.opened if is_under(path, layout.folders)]
        for path, reason in call.uncovered.items():
            if not is_under(path, waived):
                restricted.append(Mount(path, "read-only", reason=f"undo could not bring it back: {reason}"))
        for path in (folder / name for folder in layout.folders for name in _CONTROL_FOLDERS):
            reason = "it decides what the agent may do"
            restricted.append(Mount(path, "read-only", reason=reason, placeholder="folder"))
        table.restrict(restricted)
        open_repositories = [each for each in repositories if table.is_writable(each.worktree)]
        # The user's `git status` enters a submodule, so its `.git` file must stay where it is.
        table.restrict(Mount(path, "read-only", reason=REASON, pinned=path.is_file()) for path in entries)
        table.restrict(
            Mount(each.common, "read-only", reason=REASON) for each in repositories if each.common not in entries
        )
        table.restrict(mount for each in open_repositories for mount in each.control_files())
        if self._mirrors and with_git:
            self._mirrors.mount(table, [each for each in open_repositories if each.is_ordinary], restricted, notes)
        table.restrict(self._passing_secrets())
        return table

    def mounts_for_server(self, program: Path) -> MountTable:
        """The mounts for a language server: as for a command, but with a project that is read-only."""
        table = MountTable(self.lasting)
        if program.is_absolute() and table.at(folder := real(program.parent)).source:  # It is installed in /tmp.
            table.add([Mount(folder.parent if folder.name == "bin" else folder, "read-only")])
        table.restrict(Mount(folder, "read-only") for folder in (*self._layout.folders, *self._layout.opened))
        table.restrict([*self._finder.find(), *self._passing_secrets()])
        return table

    def environment(self, env: Mapping[str, str], call: SandboxedCall) -> dict[str, str]:
        """A command's environment, apart from the proxy."""
        settings = self._layout.settings
        own = {"UV_LINK_MODE": "copy"}  # uv cannot make hard links across mounts, and would warn each time.
        if call.is_offline and not settings.sandbox.network and (settings.root / ".venv").is_dir():
            own["UV_NO_SYNC"] = "1"  # After any change of pyproject.toml, `uv run` would need the index.
        temp = "/tmp"
        if sys.platform == "darwin":  # Nothing can be mounted there.
            temp = str(self._layout.private_folder("temp"))
            own |= self._caches.variables | ({"npm_config_userconfig": str(self._npmrc)} if self._npmrc else {})
        return {**env, **own, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temp)}

    def settle(self, notes: list[str], *, is_idle: bool) -> None:
        """Keep what a command that has ended did to git. If no other command runs, clean up too."""
        if self._mirrors:
            self._mirrors.push(notes, tidy=is_idle)
        self._check_new_repositories(notes)
        notes += self._placeholders.restore_symlinks(forget=is_idle)
        if is_idle:
            self._without_git = {}
            self._placeholders.remove()

    def close(self) -> None:
        """Keep what is left of the changes to git, and clean up."""
        self.settle([], is_idle=True)
        if self._mirrors:
            self._mirrors.close()

    def _check_new_repositories(self, notes: list[str]) -> None:
        for folder, had_head in self._without_git.items():
            if os.path.lexists(folder / ".git"):
                notes += disable_unless_plain(folder, self._repositories.git, self._layout.private)
            if not had_head:
                notes += disable_if_git_folder(folder)

    def _passing_secrets(self) -> Iterator[Mount]:
        """Yield the mounts for credentials and sockets, which come and go during a session."""
        yield from (Mount(path, "hidden") for path in self._layout.new_credentials())
        sockets = (path for path in _users_sockets() if path not in self._layout.opened)
        yield from (Mount(path, "denied", reason=_SOCKET_REASON) for path in sockets)

    def _copy_npmrc(self) -> Path | None:
        with suppress(OSError):
            text = (Path.home() / ".npmrc").read_text("utf-8-sig", "replace")
            return self._layout.private_file(npmrc_without_secrets(text).encode())
        return None

    def _lasting_mounts(self) -> Iterator[Mount]:
        layout = self._layout
        # A folder in the project needs no mount of its own, and a command could replace it with a symlink.
        writable = [path for path in (*layout.folders, *layout.opened) if not is_under(path.parent, layout.folders)]
        replaced = {path: layout.private_folder("-".join(path.parts[1:])) for path in existing(_TEMP)}
        replaced |= {path: own for path, own in self._caches.replaced.items() if not is_under(path, writable)}
        hidden = [*layout.hidden, *existing(_RUNTIME)]
        covered = [*replaced, *hidden]
        programs = layout.program_folders()
        prefixes = [folder.parent for folder in programs if folder.name == "bin"]

        yield Mount(Path("/"), "read-only")
        yield from (Mount(path, "writable", own) for path, own in replaced.items())
        needed = [Path.home(), layout.output, Path("/etc/resolv.conf"), *programs, *prefixes]
        if (draft := draft_folder(layout.settings.root)) and draft == layout.settings.root.parent:
            needed.append(draft / "git")  # A draft that is not mounted at the project's path has it beside its files.
        lost = [path for path in existing(needed) if path not in covered and is_under(path, covered)]
        yield from (Mount(path, "read-only") for path in lost if not is_under(path, writable))
        visible = [*lost, *writable]
        for path in hidden:  # Each mount takes time, so those are left out that nothing can bring into sight.
            above = max((each for each in (*covered, *visible) if each in path.parents), default=None)
            if above not in hidden and (above not in replaced or sys.platform == "darwin"):
                yield Mount(path, "hidden")
        if self._npmrc:
            yield Mount(real(Path.home() / ".npmrc"), "read-only", self._npmrc)
        if sys.platform == "darwin":
            yield from (Mount(path, "writable") for path in (layout.private_folder("temp"), self._caches.folder))
        yield from (Mount(path, "writable") for path in writable)


def _users_sockets() -> Iterator[Path]:
    """The Unix sockets that programs outside have open. A read-only mount does not stop a connection to one."""
    names = []
    with suppress(OSError):
        names = re.findall(rb"(?m)^\S+: (?:\S+ +){6}(/(?!run/|dev/|proc/).*)$", Path("/proc/net/unix").read_bytes())
    for name in set(names):
        with suppress(OSError):
            if (path := real(os.fsdecode(name))).is_socket():
                yield path
            elif not path.exists():  # It was renamed after it was made, as ssh's are.
                yield from (other for other in path.parent.iterdir() if not other.is_symlink() and other.is_socket())
