"""Finds language servers: those in the config, and well-known ones that are installed."""

import json
import os
import shutil
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pygent.config.project import find_virtual_environment
from pygent.config.settings import Settings
from pygent.workspace.environment import command_environment

_SCRIPTS = ".ts .tsx .js .jsx .mts .cts .mjs .cjs"
_KNOWN = {
    "ty server": ".py .pyi",
    "basedpyright-langserver --stdio": ".py .pyi",
    "pyright-langserver --stdio": ".py .pyi",
    "pylsp": ".py .pyi",
    "typescript-language-server --stdio": _SCRIPTS,
    "gopls": ".go",
    "rust-analyzer": ".rs",
    "clangd": ".c .h .cc .cpp .hpp",
    "jdtls": ".java",
}


@dataclass(frozen=True)
class Server:
    """A language server: its name, its command, and the file extensions that it handles."""

    name: str
    command: tuple[str, ...]
    extensions: tuple[str, ...]


def find_servers(settings: Settings) -> list[Server]:
    """Return the servers to use if the project is trusted, at most one for each extension. None is started."""
    candidates = [
        Server(name, tuple(server.command), tuple(f".{ending.lstrip('.')}" for ending in server.extensions))
        for name, server in settings.lsp.items()
    ]
    # The `ty` extra puts its program beside pygent's, which need not be on PATH.
    places = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    if compiler := _typescript_7(settings, places):
        candidates.append(Server("tsc", (compiler, "--lsp", "--stdio"), tuple(_SCRIPTS.split())))
    for line, endings in _KNOWN.items():
        name, *arguments = line.split()
        if program := shutil.which(name, path=places):
            candidates.append(Server(name, (program, *arguments), tuple(endings.split())))
    servers = []
    taken = set[str]()
    for server in candidates:
        free = tuple(ending for ending in server.extensions if ending not in taken)
        taken.update(free)
        if free and server.command:  # An empty command in the config disables those extensions.
            servers.append(Server(server.name, server.command, free))
    return servers


def server_environment(settings: Settings) -> dict[str, str]:
    """Return the environment for a server. pyright finds a project's packages by the `python` that is first on PATH."""
    env = command_environment(settings)
    if venv := find_virtual_environment(settings.root):
        env |= {"VIRTUAL_ENV": str(venv), "PATH": os.pathsep.join([str(venv / "bin"), env.get("PATH", os.defpath)])}
    return env


def _typescript_7(settings: Settings, places: str) -> str | None:
    """Return the project's `tsc`, or else the one on PATH, if it is recent enough to be a language server itself."""
    if program := shutil.which("tsc", path=os.pathsep.join([str(settings.root / "node_modules/.bin"), places])):
        # pnpm's `tsc` is a script, and not a symlink into the package.
        for package in (Path(program).resolve().parent.parent, Path(program).parent.parent / "typescript"):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                version = json.loads((package / "package.json").read_bytes())["version"]
                return program if int(version.partition(".")[0]) >= 7 else None
    return None
