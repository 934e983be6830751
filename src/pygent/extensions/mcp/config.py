"""Reads the MCP servers from the config, a trusted project's `.mcp.json`, and the file of `pygent mcp add`."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pygent.config.folders import config_folder
from pygent.config.formats import parse_shared_json
from pygent.config.private import atomic_write
from pygent.config.reading import read_text
from pygent.config.settings import MCPServerSettings, Settings
from pygent.config.variables import expand_variables, map_strings
from pygent.errors import UsageError, did_you_mean
from pygent.messages import Json
from pygent.other_agents.mcp_servers import own_keys

FORMAT_VERSION = 1
SHARED_FILE = ".mcp.json"


def own_file() -> Path:
    """Return the file that `pygent mcp add` writes, so that it never rewrites a hand-written config."""
    return config_folder() / "mcp.json"


def configured_servers(settings: Settings, warn: Callable[[str], None]) -> dict[str, MCPServerSettings]:
    """Return all servers by name. The config overrides `.mcp.json`, which overrides the user's own list.

    The servers from the two files are added to the settings, which is where redaction looks for their tokens.
    """
    servers = {}
    for path in (own_file(), *([settings.root / SHARED_FILE] if settings.provenance.trusted else [])):
        try:
            entries = read_list(path)
        except UsageError as error:
            warn(f"Skipped {error}")
            continue
        for name, entry in entries.items():
            try:
                if not isinstance(entry, dict):
                    raise UsageError('it must be an object with a "command" or a "url".')
                if _is_enabled(entry, settings.root):
                    servers[name] = _server(entry, settings)
                    if entry.get("headersHelper"):
                        warn(f"The MCP server {name} in {path}: headersHelper is not run. Use headers, or OAuth.")
            except UsageError as error:
                warn(f"Skipped the MCP server {name} in {path}: {error}")
    settings.mcp.servers = servers | settings.mcp.servers
    return settings.mcp.servers


def find_server(settings: Settings, name: str) -> MCPServerSettings:
    """Return the server with this name, or raise a `UsageError` that says why there is none."""
    problems: list[str] = []
    servers = configured_servers(settings, problems.append)
    if name not in servers:
        raise UsageError(" ".join([*problems, f'There is no MCP server "{name}".{did_you_mean(name, servers)}']))
    return servers[name]


def read_list(path: Path) -> Json:
    """The entries of a file in the `.mcp.json` format, by name.

    Raises:
        UsageError: The file is broken or newer than this release.
    """
    if not path.is_file():
        return {}
    data = parse_shared_json(read_text(path), str(path))
    entries = data.get("mcpServers", None if data else {})
    if not isinstance(entries, dict):
        raise UsageError(f'{path}: it must hold an object named "mcpServers".')
    if path == own_file() and data.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise UsageError(f"{path}: written by a newer pygent. Upgrade to use it.")
    return entries


def write_own_list(entries: Json) -> None:
    """Replace the user's own list atomically. It may hold tokens, so only the user can read it."""
    path = own_file().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic_write(path, json.dumps({"version": FORMAT_VERSION, "mcpServers": entries}, indent=2).encode())


def _is_enabled(entry: Json, root: Path) -> bool:
    projects = entry.get("projects")
    return not entry.get("disabled") and (not isinstance(projects, list) or str(root) in projects)


def _server(entry: Json, settings: Settings) -> MCPServerSettings:
    project = {"CLAUDE_PROJECT_DIR": str(settings.root)}  # Claude Code sets this for a server.
    expand = partial(expand_variables, variables=project | settings.provenance.variables, defaults=True)
    values = {key: _as_strings(value) for key, value in own_keys(entry).items()}
    try:
        server = MCPServerSettings.model_validate(map_strings(expand, values))
    except KeyError as error:
        raise UsageError(f"the environment variable {error.args[0]} is not set.") from None
    except ValidationError as error:
        raise UsageError("; ".join(f"{item['loc'][0]}: {item['msg']}" for item in error.errors()) + ".") from None
    server.env = project | server.env
    return server


def _as_strings(value: Any) -> Any:
    """People write ports and switches without quotes."""
    if isinstance(value, dict):
        return {key: _as_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_strings, value))
    return json.dumps(value) if isinstance(value, int | float) else value
