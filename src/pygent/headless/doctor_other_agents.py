"""What `pygent doctor` says about other agents' files: each that it finds, and what pygent does with it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pygent.config.grants import Grants
from pygent.config.settings import Settings
from pygent.context.documents import Document, describe_unsupported
from pygent.context.instructions import Instructions
from pygent.context.skills import find_commands, find_skills
from pygent.core.permissions.gate import Gate
from pygent.extensions.mcp.config import configured_servers
from pygent.extensions.roles import find_roles
from pygent.other_agents.folders import display_name
from pygent.other_agents.mcp_servers import foreign_servers
from pygent.runtime.session_import import SOURCES
from pygent.slash.table import APP_ONLY, built_in

Line = tuple[Literal["ok", "warn"], str]


def describe_other_agents(settings: Settings) -> list[Line]:
    """Return a verdict and a sentence for each file or folder."""
    if not settings.other_agents.enabled:
        return [("ok", "Other agents' files are not read, because other_agents.enabled is false.")]
    problems: list[str] = []
    instructions = Instructions(settings, Gate(settings, None).may_search)
    found = [
        *(f"{name}: {use}." for name, use in instructions.report()),
        *_documents(settings, problems),
        *_settings_files(settings),
        *_to_import(settings, problems),
    ]
    warnings = dict.fromkeys([*instructions.problems, *problems, *settings.provenance.unsupported])
    lines: list[Line] = [("ok", text) for text in found]
    lines += [("warn", text) for text in warnings]
    return lines or [("ok", "There are no files from other agents.")]


def _documents(settings: Settings, problems: list[str]) -> Iterator[str]:
    roles = find_roles(settings, problems.append)
    kinds: dict[str, dict[str, Document]] = {
        "commands": find_commands(settings, problems.append),
        "skills": find_skills(settings, problems.append),
        "sub-agents": {name: role.document for name, role in roles.items() if role.document},
    }
    for kind, documents in kinds.items():
        by_folder = defaultdict(list)
        for name, document in documents.items():
            if kind != "sub-agents" and name in (*built_in(), *APP_ONLY):
                problems.append(f"{display_name(document.path, settings.root)}: the built-in /{name} wins. Rename it.")
            elif document.is_foreign:
                by_folder[_folder(document.path, settings.root)].append(name if kind == "sub-agents" else f"/{name}")
        yield from (f"{folder}: used as {kind}: {', '.join(names)}." for folder, names in by_folder.items())
        problems += describe_unsupported(documents.values(), kind)


def _folder(path: Path, root: Path) -> str:
    names = ("commands", "prompts", "skills", "agents")
    return display_name(next((folder for folder in path.parents if folder.name in names), path.parent), root)


def _settings_files(settings: Settings) -> Iterator[str]:
    root = settings.root
    for grants in (Grants.of_user(root), Grants.of_project(root, settings.provenance.start_folder or root)):
        for file, layer in zip(grants.files, grants.layers(), strict=True):
            rules = layer.values["permissions"]
            counts = [f"{len(rules.get(key, ()))} {key}" for key in ("deny", "ask", "allow")]
            hooks = sum(hook in settings.hooks for hook in file.hooks)
            waiting = sum(text.startswith(f"{file.name}:") for text in grants.pending)
            rest = f" Waiting for your trust: {waiting} more." if waiting else ""
            yield f"{file.name}: rules in force: {', '.join(counts)}. Hooks in force: {hooks}.{rest}"


def _to_import(settings: Settings, problems: list[str]) -> Iterator[str]:
    configured = configured_servers(settings, lambda _: None)
    by_file = defaultdict(list)
    for server in foreign_servers(settings.root, problems.append):
        if server.name not in configured:
            by_file[server.source].append(server.name)
    for source, names in by_file.items():
        yield f"{source}: `pygent mcp import` copies its MCP servers: {', '.join(names)}."
    for key, agent in SOURCES.items():
        if count := len(agent.files(settings.root)):
            sessions = "1 session" if count == 1 else f"{count} sessions"
            yield f"{agent.name} has {sessions} here: `pygent sessions import --from {key}`."
