"""Finds language servers: those in the config, and well-known ones that are installed."""

import os
import shutil
import sysconfig
from dataclasses import dataclass

from pygent.config.settings import Settings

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
