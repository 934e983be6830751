"""What a command sees in the read-only sandbox: the project without its secret files, and the programs to read it."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pygent.workspace.sandbox.call import SandboxedCall
from pygent.workspace.sandbox.finder import Finder, PathRule
from pygent.workspace.sandbox.git.history import REASON, History
from pygent.workspace.sandbox.git.repositories import Repositories, Repository
from pygent.workspace.sandbox.layout import Layout
from pygent.workspace.sandbox.mounts import Mount, MountTable, existing, is_under, real

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/home/linuxbrew/.linuxbrew/Cellar"),
    *("/System/Library", "/System/Volumes/Preboot", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
    *("/Applications/Xcode.app", "/opt/homebrew/Cellar", "/opt/homebrew/opt", "/var/db/timezone", "/var/select"),
)
_IN_ETC = re.compile(r"ld\.so\.cache|ld-musl.*|alternatives|passwd|group|localtime|os-release|java.*")
_IN_PREFIX = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_TOOLCHAINS = (
    *(".pyenv", ".rbenv", ".rustup", ".nvm", ".volta", ".asdf", ".sdkman/candidates", ".tool-versions"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/mise", ".local/share/pipx", ".local/pipx"),
)
_KEPT_VARIABLES = re.compile(
    r"PATH|HOME|PWD|USER|LOGNAME|LANG|LC_[A-Z]+|TZ|LD_LIBRARY_PATH|VIRTUAL_ENV|PYTHONPATH|GOROOT|JAVA_HOME"
    r"|(PYENV|RBENV)_(ROOT|VERSION)|RUSTUP_(HOME|TOOLCHAIN)"
)
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1", "UV_OFFLINE": "1", "UV_NO_SYNC": "1"}
_SECRET_REASON = "it may hold secrets, or a rule restricts it"


class ReadOnlyView:
    """Lays out the read-only sandbox for each command. It shows no more than the tools for reading do.

    Attributes:
        lasting: The mounts that are the same for every command.
    """

    def __init__(
        self, layout: Layout, repositories: Repositories, rules: Sequence[PathRule], may_read: Callable[[str], bool]
    ) -> None:
        def is_secret(path: str) -> bool:
            return not (may_read(path) or path.endswith("/certifi/cacert.pem"))  # Python libraries load it on import.

        self._layout = layout
        self._repositories = repositories
        secrets = [PathRule(folder, None, is_secret, "denied", _SECRET_REASON) for folder in layout.folders]
        outside = [rule for rule in rules if rule.access == "denied" and not is_under(rule.folder, layout.folders)]
        self._finder = Finder([*secrets, *outside], [".git/objects"])
        self._history = History(repositories.git, layout.private, may_read) if repositories.git else None
        # The user's own git config can hold tokens. Nothing can be harmed here, whoever owns the repository.
        self._git_config = layout.private_file(b"[safe]\ndirectory = *\n")
        self.lasting = list(self._lasting_mounts())

    def mounts(self, call: SandboxedCall) -> MountTable:
        """The mounts for one command."""
        entries, repositories = self._repositories.current()
        table = MountTable(self.lasting)
        table.add(
            Mount(each.common, "read-only") for each in repositories if table.at(each.common).access != "read-only"
        )
        table.add(mount for each in repositories[:1] for mount in _global_ignore_file(each))
        secrets = self._finder.find()
        # They look empty, since an unreadable file would make every `grep -r` fail.
        table.restrict(replace(mount, access="hidden") for mount in secrets)
        table.restrict([Mount(self._layout.settings.root / ".pygent/sessions", "hidden")])

        shown = []
        if self._history and call.history != "hidden":
            history = self._history
            if call.history == "shown" or all(map(history.is_clean, repositories)):
                shown = [each.common for each in repositories]
                denied = [mount.path for mount in secrets]
                indexes = (mount for each in repositories for mount in history.index_mounts(each, denied))
                if sys.platform != "darwin":
                    table.add([mount for mount in indexes if table.at(mount.path).access == "read-only"])
        for folder in {*entries, *(each.common for each in repositories)}.difference(shown):
            table.restrict(Mount(folder / name, "hidden", reason=REASON) for name in ("objects", "lfs", "modules"))
        return table

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """A command's environment. Any variable could hold a secret, so only a few are kept."""
        kept = {name: value for name, value in env.items() if _KEPT_VARIABLES.fullmatch(name)}
        temp = str(self._layout.private_folder("reading")) if sys.platform == "darwin" else "/tmp"
        own = {"GIT_CONFIG_GLOBAL": str(self._git_config), "TMPDIR": temp, "XDG_CACHE_HOME": f"{temp}/cache"}
        return kept | _VARIABLES | own

    def _lasting_mounts(self) -> Iterator[Mount]:
        layout = self._layout
        home = real(Path.home())
        programs = layout.program_folders()
        prefixes = [folder.parent for folder in programs if folder.name == "bin" and folder.parent != home]
        wanted = [
            *map(Path, _SYSTEM),
            *(path for path in Path("/etc").iterdir() if _IN_ETC.fullmatch(path.name)),
            *programs,
            *(prefix / name for prefix in prefixes for name in _IN_PREFIX),
            *(home / name for name in _TOOLCHAINS),
        ]
        wanted = [path for path in wanted if path.exists() and not home.is_relative_to(real(path))]
        wanted = [path for path in wanted if not is_under(real(path), layout.folders)]
        visible = [*existing(wanted), *layout.folders]

        yield Mount(Path("/"), "hidden")
        yield Mount(real("/tmp"), "writable", layout.private_folder("reading"))
        yield Mount(home, "hidden")
        outermost = [path for path in visible if not is_under(path.parent, visible)]
        yield from (Mount(path, "read-only") for path in outermost)
        for path in wanted:  # Such as `/bin`, which leads to `/usr/bin`.
            if path.is_symlink() and not is_under(real(path.parent), visible):
                yield Mount(real(path.parent) / path.name, "symlink", real(path))
        yield from (Mount(path, "hidden") for path in layout.hidden if is_under(path, visible))
        yield from (Mount(path, "read-only") for path in existing([layout.output, self._git_config, *layout.folders]))


def _global_ignore_file(repository: Repository) -> Iterator[Mount]:
    """Without the user's own ignore file, git and rg would list what it hides. The repository cannot choose it."""
    default = Path.home() / ".config/git/ignore"
    chosen = [
        Path(os.path.expanduser(value))
        for origin, key, value in repository.config
        if key == "core.excludesfile" and not is_under(origin, [repository.common, repository.worktree])
    ]
    if (path := [default, *chosen][-1]).is_absolute() and path.is_file():
        yield Mount(real(Path.home()) / ".config/git/ignore", "read-only", real(path))
