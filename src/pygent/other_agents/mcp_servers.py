"""Other agents' lists of MCP servers, translated into the format of `.mcp.json`."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pygent.config.formats import parse_config, parse_shared_json
from pygent.config.reading import read_text
from pygent.config.variables import map_strings
from pygent.errors import UsageError
from pygent.messages import Json
from pygent.other_agents.folders import codex_folder, display_name

Scope = Literal["user", "local", "project"]

MAX_BYTES = 50_000_000  # Claude Code keeps its servers in the same file as all its state.
_SHARED_KEYS = ("command", "args", "env", "url", "headers")
_OAUTH_KEYS = {
    "clientId": "client_id",
    "clientSecret": "client_secret",
    "callbackPort": "callback_port",
    "scopes": "scopes",
}
_EDITOR_VARIABLES = {"${workspaceFolder}": "${CLAUDE_PROJECT_DIR:-.}", "${userHome}": "${HOME}", "${env:": "${"}


@dataclass(frozen=True)
class ForeignServer:
    """One server in another agent's list.

    Attributes:
        source: The file, as it is shown.
        scope: Whether it is the user's for all projects, the user's for this project, or the repository's.
        entry: The server, as `.mcp.json` would hold it.
        lost: The keys and placeholders that pygent has no equivalent for.
    """

    name: str
    source: str
    scope: Scope
    entry: Json
    lost: tuple[str, ...]


def own_keys(entry: Json) -> Json:
    """Return an entry of `.mcp.json` with the keys of `[mcp.servers.NAME]`. Its `timeout` has another meaning."""
    values = {key: entry[key] for key in _SHARED_KEYS if entry.get(key) is not None}
    kind = entry.get("type")
    values["transport"] = "http" if kind in ("streamable-http", "streamableHttp") else kind
    if isinstance(oauth := entry.get("oauth"), dict):
        values["oauth"] = {own: oauth[key] for key, own in _OAUTH_KEYS.items() if key in oauth}
        if isinstance(oauth.get("scopes"), str):
            values["oauth"]["scopes"] = oauth["scopes"].split()
    return values


def foreign_servers(root: Path, warn: Callable[[str], None]) -> Iterator[ForeignServer]:
    """The servers that Claude Code, Codex, Cursor and VS Code would use in a project, apart from `.mcp.json`."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~").expanduser() / ".claude.json"
    lists: list[tuple[Path, Scope, tuple[str, ...]]] = [
        (claude, "local", ("projects", str(root), "mcpServers")),
        (claude, "user", ("mcpServers",)),
        (codex_folder() / "config.toml", "user", ("mcp_servers",)),
        (Path.home() / ".cursor/mcp.json", "user", ("mcpServers",)),
    ]
    if root != Path.home():
        lists += [
            (root / ".codex/config.toml", "project", ("mcp_servers",)),
            (root / ".cursor/mcp.json", "project", ("mcpServers",)),
            (root / ".vscode/mcp.json", "project", ("servers",)),
        ]
    for path, scope, keys in lists:
        source = display_name(path, root)
        is_codex = path.suffix == ".toml"
        parse = parse_config if is_codex else parse_shared_json
        try:
            values = parse(read_text(path, MAX_BYTES), source) if path.is_file() else {}
        except UsageError as error:
            warn(str(error))
            continue
        for key in keys:
            values = _table(values.get(key))
        for name, entry in values.items():
            if isinstance(entry, dict) and entry.get("enabled", True) and not entry.get("disabled"):
                shared, lost = _translate(_from_codex(entry) if is_codex else entry)
                yield ForeignServer(name, source, scope, shared, lost)


def _translate(entry: Json) -> tuple[Json, tuple[str, ...]]:
    kept = {key: entry[key] for key in ("type", *_SHARED_KEYS, "oauth") if entry.get(key)}
    lost = [key for key, value in entry.items() if value and key not in (*kept, "enabled")]
    return map_strings(_without_editor_variables, kept), (*lost, *re.findall(r"\$\{input:[^}]*\}", str(kept)))


def _from_codex(entry: Json) -> Json:
    values = dict(entry)
    inherited = values.pop("env_vars", [])
    names = [name for name in inherited if isinstance(name, str)] if isinstance(inherited, list) else []
    values["env"] = {name: f"${{{name}:-}}" for name in names} | _table(values.get("env"))
    from_variables = {name: f"${{{value}}}" for name, value in _table(values.pop("env_http_headers", {})).items()}
    values["headers"] = _table(values.pop("http_headers", {})) | from_variables
    if variable := values.pop("bearer_token_env_var", None):
        values["headers"]["Authorization"] = f"Bearer ${{{variable}}}"
    own_oauth = _table(values.get("oauth")) | {"scopes": values.pop("scopes", None)}
    values["oauth"] = {key: own_oauth[own] for key, own in _OAUTH_KEYS.items() if own_oauth.get(own)}
    return values


def _without_editor_variables(text: str) -> str:
    return re.sub("|".join(map(re.escape, _EDITOR_VARIABLES)), lambda found: _EDITOR_VARIABLES[found[0]], text)


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}
