"""The places that both sandboxes need to know: the project, credentials and the user's toolchains."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pygent.config.folders import config_folder, drafts_folder, project_state, state_folder
from pygent.config.settings import Settings
from pygent.workspace.programs import path_outside_project
from pygent.workspace.sandbox.mounts import NoSandboxError, existing, is_under, real

_CREDENTIALS = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".password-store", ".mozilla", ".claude", ".codex"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token", ".cargo/credentials.toml"),
    *(".config/gh", ".config/gcloud", ".config/git/credentials", ".config/google-chrome", ".config/chromium"),
    *(".local/share/keyrings", ".local/share/uv/credentials", "Library/Keychains", ".bash_history", ".zsh_history"),
    *(".claude.json", ".cargo/credentials", ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties"),
)
# Programs that the user has installed in a cache.
_INSTALLED = (".cache/pypoetry/virtualenvs", ".cache/ms-playwright", ".cache/node/corepack")


class Layout:
    """The folders of one session's sandbox.

    Attributes:
        settings: The agent's settings.
        folders: The project, and the folders that count as part of it.
        private: Holds what this session's sandbox needs, until the session ends.
        state: The project's part of pygent's state folder.
        output: Where long output is stored for the model to read.
        opened: The folders that `sandbox.writable` names.
        hidden: Credentials, and pygent's own files.
    """

    def __init__(self, settings: Settings, folders: Sequence[Path], private: Path) -> None:
        self.settings = settings
        self.folders = existing(folders)
        self.private = private
        self.state = real(project_state(settings.root))
        self.output = self.state / "output"
        drafts = drafts_folder(settings.root).parent  # They hold copies of other projects' secret files.
        for folder in (self.output, drafts):
            with suppress(OSError):  # Only a folder that exists can be mounted over.
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.opened = existing(settings.root / os.path.expanduser(name) for name in settings.sandbox.writable)
        sockets = [Path(os.environ[name]) for name in ("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK") if os.environ.get(name)]
        credentials = [Path.home() / name for name in _CREDENTIALS]
        self._missing_credentials = [str(path) for path in credentials if not os.path.exists(path)]
        own = [config_folder(), state_folder(), self.state, drafts, private]
        self.hidden = existing([*credentials, *own, *sockets])

    def new_credentials(self) -> list[Path]:
        """The credentials that have appeared since the session began, as after `gh auth login`."""
        return [real(path) for path in self._missing_credentials if os.path.exists(path)]

    def program_folders(self) -> list[Path]:
        """The folders of the user's programs, and of the Python installations that virtual environments lead to."""
        search_path = self._search_path()
        pythons = [real(folder / "python") for folder in (self.settings.root / ".venv/bin", *search_path)]
        # A repository can ship any symlink as its `python`.
        homes = [path.parent for path in pythons if path.name.startswith(("python", "pypy")) and shutil.which(path)]
        return existing([*search_path, *homes, *(Path.home() / name for name in _INSTALLED)])

    def find_program(self, name: str) -> str | None:
        """Find a program to run outside the sandbox, but never in a folder that commands can write to."""
        safe = (folder for folder in self._search_path() if not is_under(real(folder), [*self.folders, *self.opened]))
        return shutil.which(name, path=os.pathsep.join(map(str, safe)))

    def require_program(self, name: str, package: str) -> str:
        """Find one of the sandbox's own programs, or raise a `NoSandboxError` that says how to install it."""
        if found := self.find_program(name):
            return found
        raise NoSandboxError(
            f"{name} is not installed. Install the {package} package: on Debian and Ubuntu, run "
            f"`sudo apt install {package}`"
        )

    def private_folder(self, name: str) -> Path:
        """A folder that lasts for the session."""
        (self.private / name).mkdir(exist_ok=True)
        return self.private / name

    def private_file(self, content: bytes) -> Path:
        """A file that lasts for the session."""
        with tempfile.NamedTemporaryFile(dir=self.private, delete=False) as file:
            file.write(content)
        return Path(file.name)

    def _search_path(self) -> list[Path]:
        return [Path(name) for name in path_outside_project(self.settings.root).split(os.pathsep) if name]
