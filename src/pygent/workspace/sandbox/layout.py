"""Which paths a sandboxed command may read and write, on both Linux and macOS."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import config_folder, project_state, state_folder
from pygent.config.settings import Settings
from pygent.errors import PygentError

_CREDENTIALS = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".password-store", ".mozilla", ".claude", ".codex"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token", ".cargo/credentials.toml"),
    *(".config/gh", ".config/gcloud", ".config/git/credentials", ".config/google-chrome", ".config/chromium"),
    *(".local/share/keyrings", ".local/share/uv/credentials", "Library/Keychains", ".bash_history", ".zsh_history"),
)
CACHE_VARIABLES = ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "GOCACHE", "npm_config_cache")
# Programs that are installed in a cache, and could not be fetched again with no network.
_INSTALLED = (".cache/pypoetry/virtualenvs", ".cache/ms-playwright", ".cache/node/corepack")


class NoSandboxError(PygentError):
    """No sandbox is available on this system."""


class Layout:
    """The folders of one session's sandbox. Everything else is read-only.

    Attributes:
        private: Holds this session's temp folder and caches.
        network: Whether the real network is reachable.
        writable: The project, and the user's additional folders.
        hidden: Credentials and sockets.
        caches: Folders that are replaced by a private, writable one.
        needed: What must stay readable even where it lies in a folder that is hidden or replaced.
    """

    def __init__(self, settings: Settings, folders: Sequence[Path], private: Path) -> None:
        home = Path.home()
        root = settings.root
        self.private = private
        self.network = settings.sandbox.network
        self._folders = folders
        self._root = root
        writable = _existing([*folders, *(root / os.path.expanduser(name) for name in settings.sandbox.writable)])
        # A folder in the project needs no mount of its own, and a command could replace it with a symlink.
        self.writable = [path for path in writable if root not in path.parents]
        sockets = [Path(os.environ[name]) for name in ("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK") if os.environ.get(name)]
        self.hidden = _existing([*(home / name for name in _CREDENTIALS), config_folder(), state_folder(), *sockets])
        caches = [home / ".cache", *(Path(os.environ[name]) for name in CACHE_VARIABLES if os.environ.get(name))]
        output = project_state(root) / "output"
        for folder in (*caches, output):
            with suppress(OSError):  # Only a folder that exists can be mounted over.
                if folder.is_absolute():
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.caches = [path for path in _existing([*caches, home / ".npm"]) if not self.is_writable(path)]
        pythons = [folder / "python" for folder in (root / ".venv/bin", *_search_path())]
        programs = [*_search_path(), *(path.resolve().parent for path in pythons if shutil.which(path))]
        prefixes = [folder.parent for folder in programs if folder.name == "bin"]
        needed = [home, output, Path("/etc/resolv.conf"), *programs, *prefixes, *_git_folders(root)]
        self.needed = _existing([*needed, *(home / name for name in _INSTALLED)])

    def is_writable(self, path: Path) -> bool:
        """Whether a path lies in a writable folder."""
        return any(path.is_relative_to(folder) for folder in self.writable)

    def protected(self) -> list[Path]:
        """The existing paths inside the project that stay read-only."""
        paths = _existing(folder / name for folder in self._folders for name in (".git", ".pygent", ".claude"))
        # A symlink out of the project must not make a hidden folder visible.
        return [path for path in paths if any(path.is_relative_to(folder) for folder in self._folders)]

    def program(self, name: str, advice: str) -> str:
        """Find one of the sandbox's own programs, but never in a folder that commands can write to."""
        path = os.pathsep.join(str(folder) for folder in _search_path() if not self.is_writable(folder.resolve()))
        if found := shutil.which(name, path=path):
            return found
        raise NoSandboxError(f"{name} is not installed. {advice}")

    def environment(self, env: Mapping[str, str], temp: str) -> dict[str, str]:
        """A command's environment. With no network, proxy settings are dropped: they would break loopback requests."""
        kept = {name: value for name, value in env.items() if self.network or not name.lower().endswith("_proxy")}
        if not self.network:
            # With an empty cache and no network, uv cannot rebuild a project, as it would after any change of
            # pyproject.toml. So it uses the environment as it is, and does not wait on the network.
            kept |= {"UV_OFFLINE": "1"} | ({"UV_NO_SYNC": "1"} if (self._root / ".venv").is_dir() else {})
        return kept | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temp)

    def own(self, name: str) -> str:
        """A private folder that lasts for the session."""
        (self.private / name).mkdir(exist_ok=True)
        return str(self.private / name)


def _search_path() -> list[Path]:
    return [Path(name) for name in os.get_exec_path() if os.path.isabs(name)]


def _git_folders(root: Path) -> Iterator[Path]:
    """The repository that a linked worktree belongs to."""
    with suppress(OSError, ValueError):
        if (root / ".git").is_file():
            folder = root / (root / ".git").read_text().removeprefix("gitdir:").strip()
            if (folder / "HEAD").is_file():
                yield folder.parent.parent if folder.parent.name == "worktrees" else folder


def _existing(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths if os.path.exists(path)))
