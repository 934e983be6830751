"""The sandbox's package caches. They belong to the project, so that a command cannot poison the user's own."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pygent.config.folders import project_state
from pygent.workspace.sandbox.mounts import is_under, real
from pygent.workspace.writing import remove_folder

KEEP_DAYS = 30

_NPM_SECRET = re.compile(r"(?i)auth|password|token|secret|username|email|otp|proxy|(^|:)(key|cert)")


def _locked(root: Path, name: str) -> Iterator[str]:
    """The text of the lock files with this name, at the top of the project and one level down."""
    for path in (root / name, *root.glob(f"*/{name}")):
        if path.is_file() and path.stat().st_size < 20_000_000:
            yield path.read_text(errors="replace")


def _crates(root: Path) -> Iterator[str]:
    for text in _locked(root, "Cargo.lock"):
        yield "registry/index/*/config.json"
        for name, version in re.findall(r'(?m)^name = "([\w-]+)"\nversion = "([\w.+-]+)"', text):
            folder = f"{name[:2]}/{name[2:4]}" if len(name) > 3 else f"3/{name[0]}" if len(name) == 3 else len(name)
            yield f"registry/index/*/.cache/{folder}/{name}".lower()
            yield f"registry/cache/*/{name}-{version}.crate"


def _go_modules(root: Path) -> Iterator[str]:
    for text in _locked(root, "go.sum"):
        for module, version in re.findall(r"(?m)^((?:\w[\w.~-]*/?)++) (v[\w.+-]+)", text):
            escaped = re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", f"{module}/@v/{version}")
            yield f"pkg/mod/cache/download/{escaped}.*"


@dataclass(frozen=True)
class _Kind:
    """A package manager's cache.

    Attributes:
        variable: The environment variable that moves it.
        default: Where it is otherwise, in the home folder.
        program: The program that uses it.
        parts: The folders in it that are written to.
        seed: Globs for the files that the project is locked to. These are copied from the user's cache at first, for
            tools that build from their cache, so that what built without the network still does.
    """

    variable: str
    default: str = ""
    program: str = ""
    parts: tuple[str, ...] = ("",)
    seed: Callable[[Path], Iterator[str]] | None = None


_KINDS = (
    _Kind("XDG_CACHE_HOME", ".cache"),
    _Kind("UV_CACHE_DIR"),
    _Kind("PIP_CACHE_DIR"),
    _Kind("GOCACHE"),
    _Kind("GOMODCACHE"),
    _Kind("npm_config_cache", ".npm", "npm"),
    _Kind("npm_config_store_dir", ".local/share/pnpm/store", "pnpm"),
    _Kind("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "bun"),
    _Kind("CARGO_HOME", ".cargo", "cargo", ("registry", "git"), _crates),
    _Kind("GOPATH", "go", "go", ("pkg",), _go_modules),
)


class Caches:
    """One project's caches, in its part of the state folder. Those of projects that are long unused are deleted.

    Attributes:
        folder: Holds them all.
        replaced: The project's own folder for each of the user's, to mount over it.
        variables: The environment variables that lead there, where nothing can be mounted.
    """

    def __init__(self, root: Path) -> None:
        self.folder = real(project_state(root)) / "caches"
        self.folder.mkdir(exist_ok=True)
        os.utime(self.folder)
        self.replaced: dict[Path, Path] = {}
        self.variables: dict[str, str] = {}
        for kind in _KINDS:
            if not kind.program or shutil.which(kind.program):
                with suppress(OSError):  # Without it, that program reports a read-only cache.
                    self._add(kind, root)
        self._prune()

    def _add(self, kind: _Kind, root: Path) -> None:
        own = self.folder / kind.variable.lower()
        self.variables[kind.variable] = str(own)
        chosen = os.environ.get(kind.variable, "").split(os.pathsep)[0]
        if not (os.path.isabs(chosen) or kind.default):
            return
        users = Path(chosen) if os.path.isabs(chosen) else Path.home() / kind.default
        if not own.exists():
            own.mkdir()
            if (users / "config.toml").is_file():
                (own / "config.toml").symlink_to(users / "config.toml")
            for pattern in set(kind.seed(root)) if kind.seed else ():
                for path in users.glob(pattern):
                    (copy := own / path.relative_to(users)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)
        for part in kind.parts:
            if not is_under(real(users / part), self.replaced):
                (own / part).mkdir(exist_ok=True)
                (users / part).mkdir(mode=0o700, parents=True, exist_ok=True)  # Only that can be mounted over.
                self.replaced[real(users / part)] = own / part

    def _prune(self) -> None:
        for folder in self.folder.parent.parent.glob("*/caches"):
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - KEEP_DAYS * 86400:
                    remove_folder(folder)


def npmrc_without_secrets(text: str) -> str:
    """The settings in an `.npmrc`, such as its registries, without tokens, passwords, comments or proxies."""
    settings = (line.strip().partition("=") for line in text.splitlines())
    kept = (
        f"{name}={re.sub(r'(?<=//)[^/]*@', '', value)}\n"
        for name, equals, value in settings
        if equals and not name.startswith(("#", ";", "/")) and (name[:1] == "@" or not _NPM_SECRET.search(name))
    )
    return "".join(kept)
