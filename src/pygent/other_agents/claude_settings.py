"""Reads the rules and hooks in Claude Code's `settings.json` files."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pygent.config.formats import parse_shared_json
from pygent.config.reading import read_text
from pygent.errors import UsageError
from pygent.messages import Json
from pygent.other_agents.claude_hooks import EVENTS, ImportedHook, matcher_pattern
from pygent.other_agents.claude_rules import translate_rule, whole_tool_rules
from pygent.other_agents.folders import claude_folder, display_name

_USED = ("$schema", "permissions", "hooks", "disableAllHooks")
_USED_PERMISSIONS = ("allow", "ask", "deny", "additionalDirectories")
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest")


@dataclass
class ImportedSettings:
    """One settings file, in pygent's terms.

    Attributes:
        name: The file, as it is shown.
        permissions: Pygent's `allow`, `ask`, `deny` and `add_dirs`.
        problems: Restrictions that do not hold as they were written.
        unsupported: Other keys, rules and hooks that are not used.
    """

    name: str
    permissions: dict[str, list[str]] = field(default_factory=lambda: {"deny": [], "ask": [], "allow": []})
    hooks: list[ImportedHook] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    disables_hooks: bool = False


def user_settings(root: Path) -> list[ImportedSettings]:
    """The settings that the user has for all projects."""
    return _read_all([(claude_folder() / "settings.json", claude_folder(), None)], root)


def project_settings(root: Path, start: Path) -> list[ImportedSettings]:
    """The settings of a project, and of its folders down to the one that the user started in."""
    folders = [folder for folder in (*reversed(start.parents), start) if folder.is_relative_to(root)]
    names = ("settings.json", "settings.local.json")
    return _read_all(
        [(each / ".claude" / name, each.relative_to(root), each) for each in folders for name in names], root
    )


def _read_all(files: list[tuple[Path, Path, Path | None]], root: Path) -> list[ImportedSettings]:
    found = [_Reader(path, root, anchor, folder).read() for path, anchor, folder in files if os.path.isfile(path)]
    if any(settings.disables_hooks for settings in found):
        for settings in found:
            settings.hooks.clear()
    return found


class _Reader:
    """Translates one file. A value that is wrong costs only itself."""

    def __init__(self, path: Path, root: Path, anchor: Path, folder: Path | None) -> None:
        self._path = path
        self._root = root
        self._anchor = anchor
        self._folder = folder
        self._found = ImportedSettings(display_name(path, root))

    def read(self) -> ImportedSettings:
        found = self._found
        # `.claude` is protected from the agent, but the file that a symlink in it leads to may not be.
        real = Path(os.path.relpath(os.path.realpath(self._path), self._root))
        if not {"..", ".claude"}.intersection(real.parts):
            glob = re.sub(r"[^\w/. -]", "?", str(real))
            found.permissions["ask"].append(f"write(./{glob})")
        try:
            values = parse_shared_json(read_text(self._path), found.name)
        except UsageError as error:
            found.problems.append(f"{error} Its rules and hooks do not hold until that is fixed.")
            return found
        found.disables_hooks = values.get("disableAllHooks") is True
        found.unsupported += [key for key in values if key not in _USED]
        self._read_permissions(self._table(values.get("permissions"), "permissions"))
        for event, groups in self._table(values.get("hooks"), "hooks").items():
            for group in (self._table(group, f"hooks.{event}") for group in _as_list(groups)):
                for handler in _as_list(group.get("hooks", group or None)):
                    self._read_hook(event, group.get("matcher"), self._table(handler, f"hooks.{event}"))
        found.unsupported = list(dict.fromkeys(found.unsupported))
        return found

    def _read_permissions(self, values: Json) -> None:
        found = self._found
        found.unsupported += [f"permissions.{key}" for key in values if key not in _USED_PERMISSIONS]
        found.permissions["add_dirs"] = [str(name) for name in _as_list(values.get("additionalDirectories"))]
        for outcome in ("deny", "ask", "allow"):
            restricts = outcome != "allow"
            for text in map(str, _as_list(values.get(outcome))):
                try:
                    rules = translate_rule(text, self._anchor, restricts=restricts)
                except UsageError:
                    rules = []
                    if restricts:
                        found.permissions["ask"] += whole_tool_rules(text, restricts=True)
                        self._problem(f"the {outcome} rule {text} cannot be expressed, so each call of its tool asks")
                        continue
                found.permissions[outcome] += rules
                if not rules:
                    found.unsupported.append(f"the {outcome} rule {text}")

    def _read_hook(self, event: str, matcher: object, handler: Json) -> None:
        kind = handler.get("type", "command")
        if event not in EVENTS or kind != "command" or handler.get("shell", "bash") != "bash":
            what = f"{event} hooks" + (f" of type {handler.get('shell', kind)}" if event in EVENTS else "")
            if event in _GUARD_EVENTS:
                self._problem(f"pygent does not run {what}")
            else:
                self._found.unsupported.append(what)
            return
        try:
            hook = ImportedHook(
                event=EVENTS[event],
                command=_command_line(handler),
                match=matcher_pattern(str(matcher or "")),
                timeout=handler.get("timeout") or (30 if event == "UserPromptSubmit" else 600),
                claude_event=event,
                conditions=list(self._conditions(handler.get("if"))),
                in_background=bool(handler.get("async") or handler.get("asyncRewake")),
                folder=self._folder,
            )
        except (ValidationError, re.error):
            self._problem(f"a {event} hook does not run, because its command, matcher or timeout is not valid")
        else:
            self._found.hooks.append(hook)

    def _conditions(self, rule: object) -> Iterator[str]:
        try:
            yield from translate_rule(str(rule), self._anchor, restricts=True) if rule else ()
        except UsageError:
            yield from whole_tool_rules(str(rule), restricts=True)

    def _table(self, value: object, key: str) -> Json:
        if isinstance(value, dict):
            return value
        if value:
            self._problem(f"{key} is skipped, because it must hold objects")
        return {}

    def _problem(self, text: str) -> None:
        if (problem := f"{self._found.name}: {text}.") not in self._found.problems:
            self._found.problems.append(problem)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _command_line(handler: Json) -> Any:
    """With `args`, the command is a program, and nothing but the project's folder is expanded."""
    if "args" not in handler or not isinstance(handler.get("command"), str):
        return handler.get("command") or None
    words = (str(word).split("${CLAUDE_PROJECT_DIR}") for word in [handler["command"], *_as_list(handler["args"])])
    return " ".join(
        '"$CLAUDE_PROJECT_DIR"'.join(part and shlex.quote(part) for part in parts) or "''" for parts in words
    )
