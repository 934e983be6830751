"""Copies other agents' MCP servers into pygent's lists, for `pygent mcp import`."""

import json
from collections.abc import Iterator
from pathlib import Path

from pygent.config.reading import read_text
from pygent.errors import UsageError
from pygent.extensions.mcp.config import SHARED_FILE, own_file, read_list, write_own_list
from pygent.messages import Json
from pygent.other_agents.mcp_servers import ForeignServer, foreign_servers


def import_servers(root: Path, names: tuple[str, ...]) -> Iterator[str]:
    """Copy the named servers, or all, and describe what happened to each. Nothing is replaced.

    A repository's servers go to its `.mcp.json`, so that they start only once the user trusts them.
    """
    problems: list[str] = []
    servers = [server for server in foreign_servers(root, problems.append) if not names or server.name in names]
    yield from (f"Skipped {problem}" for problem in dict.fromkeys(problems))
    if missing := set(names) - {server.name for server in servers}:
        raise UsageError(f'No other agent lists a server "{min(missing)}" here. `pygent doctor` shows those that do.')
    if not servers:
        yield "Claude Code, Codex, Cursor and VS Code list no MCP servers here."
    for server in servers:
        is_shared = server.scope == "project"
        entries = read_list(root / SHARED_FILE if is_shared else own_file())
        if not (entry := _merged(server, entries.get(server.name), root)):
            yield f"Skipped {server.name} in {server.source}: there is already a server with that name."
            continue
        if is_shared:
            _add_to_shared_list(root / SHARED_FILE, server.name, entry)
            place = f"{SHARED_FILE}. Check it for tokens before you commit it, and run `pygent trust`"
        else:
            write_own_list(entries | {server.name: entry})
            place = "your own list" + (", for this project" if server.scope == "local" else "")
        lost = f" Not carried over: {', '.join(server.lost)}." if server.lost else ""
        yield f"Copied {server.name} from {server.source} to {place}.{lost}"


def _merged(server: ForeignServer, existing: object, root: Path) -> Json | None:
    """Return the entry to store, or None if the name is taken. One entry can serve several projects."""
    if existing is None:
        return server.entry | ({"projects": [str(root)]} if server.scope == "local" else {})
    projects = existing.get("projects") if isinstance(existing, dict) else None
    is_same = isinstance(projects, list) and existing == server.entry | {"projects": projects}
    if is_same and projects and server.scope == "local" and str(root) not in projects:
        return server.entry | {"projects": [*projects, str(root)]}
    return None


def _add_to_shared_list(path: Path, name: str, entry: Json) -> None:
    addition = json.dumps({name: entry})[1:-1]
    if path.is_symlink():
        raise UsageError(f"{path} is a symlink, so pygent does not write it. Add this under mcpServers: {addition}")
    try:
        values = json.loads(read_text(path).strip() or "{}") if path.exists() else {}
    except ValueError:
        raise UsageError(f"Rewriting {path} would lose its comments. Add this under mcpServers: {addition}") from None
    values.setdefault("mcpServers", {})[name] = entry
    path.write_text(json.dumps(values, indent=2) + "\n")
