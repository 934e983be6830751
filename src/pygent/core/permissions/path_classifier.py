"""Classifies the paths that are riskier than the project's ordinary files."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pygent.config.folders import config_folder, drafts_folder, is_too_broad, project_state, state_folder
from pygent.config.settings import Settings

Access = Literal["read", "write"]

_KEY_ENDINGS = (".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk")
_SECRET = re.compile(
    r"/(\.ssh|\.aws|\.gnupg|\.kube)(?=/|$)"
    r"|/(\.env(\.[^/]*)?|\.envrc|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials"
    rf"|credentials\.(json|toml)|id_(rsa|dsa|ecdsa|ed25519)[\w-]*|[^/]*({'|'.join(map(re.escape, _KEY_ENDINGS))}))$",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"[./](example|sample|template|dist)(\.env)?$", re.IGNORECASE)
_CONTROL = re.compile(r"/(\.git|\.pygent|\.claude)(?=/|$)", re.IGNORECASE)


@dataclass(frozen=True)
class PathAccess:
    """A path that a call reads or writes.

    Attributes:
        access: Whether it is read or written.
        path: Absolute, with symlinks resolved.
        risk_reason: Why the access is HIGH risk, or an empty string.
        guard: The part of the path that a rule must name to allow it, so that `write(**)` does not reach `.git`.
        loss: Why undo could not bring back the file that a write destroys, or an empty string.
    """

    access: Access
    path: str
    risk_reason: str = ""
    guard: str = ""
    loss: str = ""

    @property
    def is_secret(self) -> bool:
        """Whether the file may hold secrets."""
        return self.risk_reason == "may hold secrets"


def is_within(path: str, folder: str) -> bool:
    """Return whether a path is the folder or is inside it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def project_folders(settings: Settings) -> list[Path]:
    """Return the folders that count as the project."""
    added = [(settings.root / os.path.expanduser(name)).resolve() for name in settings.permissions.add_dirs]
    return added if is_too_broad(settings.root) else [settings.root, *added]


class PathClassifier:
    """Finds why access to a path is risky, if it is."""

    def __init__(self, settings: Settings) -> None:
        self.root = settings.root
        self._settings = settings
        self._prefix = f"{settings.root}/"
        self._folders = [str(folder) for folder in project_folders(settings)]

    def access(self, access: Access, path: str) -> PathAccess:
        """Classify a resolved path."""
        folder = max((folder for folder in self._folders if is_within(path, folder)), key=len, default=None)
        rest = path if folder is None else path[len(folder.rstrip("/")) :]
        if access == "read" and folder is None and is_within(path, self._output):
            return PathAccess(access, path)
        # A folder called `.env` is a virtual environment.
        if (secret := _SECRET.search(rest)) and not _TEMPLATE.search(rest) and (secret[1] or not os.path.isdir(path)):
            return PathAccess(access, path, "may hold secrets", secret[1] or secret[2])
        if access == "write" and (control := _CONTROL.search(rest)):
            return PathAccess(access, path, f"is under {control[1]}, which decides what runs later", control[1])
        if any(is_within(path, own) and not is_within(folder or "/", own) for own in self._own):
            return PathAccess(access, path, "is pygent's own config or state", "pygent")
        return PathAccess(access, path, "" if folder else "is outside the project")

    def effect(self, access: Access, path: str, *, destroys: bool = True) -> PathAccess:
        """Classify a resolved path that a call is sure to touch, and find out whether undo covers a write to it."""
        classified = self.access(access, path)
        if access == "read" or classified.risk_reason or not destroys:
            return classified
        from pygent.workspace.undo.protection import why_uncovered

        return replace(classified, loss=why_uncovered(self._settings, Path(path)))

    def is_guarded(self, path: str) -> bool:
        """Return whether reading a file needs its own approval. It is fast, since a search checks every file."""
        rest = path[len(self._prefix) - 1 :].lower().removesuffix("\n")  # As `$` does in `_SECRET`.
        odd = (
            "/." in rest or "/id_" in rest or "/credentials" in rest or "pygent" in rest or rest.endswith(_KEY_ENDINGS)
        )
        if not odd and path.startswith(self._prefix):
            return False
        return bool(self.access("read", path).guard)

    @cached_property
    def _own(self) -> list[str]:
        try:
            return [
                os.path.realpath(each) for each in (config_folder(), state_folder(), drafts_folder(self.root).parent)
            ]
        except OSError:
            return [os.path.realpath(config_folder())]

    @cached_property
    def _output(self) -> str:
        return os.path.realpath(project_state(self.root) / "output")
