"""Reads the MCP servers from the config, a trusted project's `.mcp.json`, and the file of `pygent mcp add`."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pygent.config.folders import config_folder
from pygent.config.private import atomic_write
from pygent.config.reading import read_text
from pygent.config.settings import MCPServerSettings, Settings
from pygent.errors import UsageError
from pygent.messages import Json

FORMAT_VERSION = 1


def own_file() -> Path:
    """Return the file that `pygent mcp add` writes, so that it never rewrites a hand-written config."""
    return config_folder() / "mcp.json"


def configured_servers(settings: Settings, warn: Callable[[str], None]) -> dict[str, MCPServerSettings]:
    """Return all servers by name. The config overrides `.mcp.json`, which overrides the user's own list.

    The servers from the two files are added to the settings, which is where redaction looks for their tokens.
    """
    servers = {}
    for path in (own_file(), *([settings.root / ".mcp.json"] if settings.provenance.trusted else [])):
        try:
            entries = read_list(path)
        except UsageError as error:
            warn(f"Skipped {error}")
            continue
        for name, entry in entries.items():
            try:
                if not (isinstance(entry, dict) and entry.get("disabled")):
                    servers[name] = _server(entry, settings.provenance.variables)
            except UsageError as error:
                warn(f"Skipped the MCP server {name} in {path}: {error}")
    settings.mcp.servers = servers | settings.mcp.servers
    return settings.mcp.servers


def read_list(path: Path) -> Json:
    """The entries of a file in the `.mcp.json` format, by name.

    Raises:
        UsageError: The file is broken or newer than this release.
    """
    if not path.is_file():
        return {}
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON: {error}.") from None
    entries = data.get("mcpServers") if isinstance(data, dict) else None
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


def _server(entry: object, variables: Mapping[str, str]) -> MCPServerSettings:
    if not isinstance(entry, dict):
        raise UsageError('it must be an object with a "command" or a "url".')
    # Other programs share this file, so ignore their keys and their timeouts, which are in milliseconds.
    values = {
        key: _expand(entry[key], variables) for key in ("command", "args", "env", "url", "headers") if key in entry
    }
    kind = entry.get("type")
    values["transport"] = "http" if kind in ("streamable-http", "streamableHttp") else kind
    try:
        return MCPServerSettings.model_validate(values)
    except ValidationError as error:
        raise UsageError("; ".join(f"{item['loc'][0]}: {item['msg']}" for item in error.errors()) + ".") from None


def _expand(value: Any, variables: Mapping[str, str]) -> Any:
    """Fill in `${NAME}` and `${NAME:-default}`."""

    def lookup(place: re.Match[str]) -> str:
        if (found := variables.get(place[1], place[2])) is None:
            raise UsageError(f"the environment variable {place[1]} is not set.")
        return found

    match value:
        case str():
            return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lookup, value)
        case list():
            return [_expand(item, variables) for item in value]
        case dict():
            return {key: _expand(item, variables) for key, item in value.items()}
        case int() | float():
            return json.dumps(value)
    return value
