"""The allow rules and hooks in other agents' settings. Each is used only once the user has agreed to it.

They are agreed to one by one, apart from the project's trust. So a project that is trusted is asked only about these,
and a rule that another agent adds later does not switch the others off.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pygent.config.folders import is_too_broad
from pygent.config.layers import Layer
from pygent.config.records import read_record, write_record
from pygent.config.trust import file_digest, scripts_named_in
from pygent.messages import printable
from pygent.other_agents.claude_hooks import ImportedHook, without_project_variable
from pygent.other_agents.claude_settings import ImportedSettings, project_settings, user_settings

RECORD = "grants.json"


@dataclass(frozen=True)
class _Grant:
    """One allow rule, added folder or hook. Its fingerprint changes with it, and with any script that it names."""

    file: ImportedSettings
    key: str
    value: str | ImportedHook
    description: str
    fingerprint: str


class Grants:
    """The settings that a project, or the user for all projects, keeps for other agents.

    Attributes:
        files: The settings files.
    """

    def __init__(self, files: list[ImportedSettings], root: Path | None) -> None:
        self.files = files
        self._root = root

    @classmethod
    def of_project(cls, root: Path, start: Path) -> Self:
        """Those of a project, for a user who started in its folder `start`."""
        return cls([] if is_too_broad(root) else project_settings(root, start), root)

    @classmethod
    def of_user(cls, root: Path) -> Self:
        """The user's own. `root` is the current project."""
        return cls(user_settings(root), None)

    @property
    def pending(self) -> list[str]:
        """A description of each grant that the user has not agreed to."""
        return [grant.description for grant in self._grants if grant.fingerprint not in self._agreed]

    def describe(self) -> str:
        """The text of the question."""
        where = "in this project" if self._root else "in all your projects"
        lines = [f"Settings for Claude Code want, {where}:", *(f"  {text}" for text in self.pending)]
        return "\n".join(printable(line).replace("\n", "\\n") for line in lines)

    def notices(self) -> Iterator[str]:
        """Warnings about what does not hold, and about what is skipped until the user agrees."""
        for file in self.files:
            yield from map(printable, file.problems)
        if names := {grant.file.name: None for grant in self._grants if grant.fingerprint not in self._agreed}:
            command = "pygent trust" if self._root else "pygent trust --user"
            yield f"Skipped allow rules or hooks in {', '.join(names)} that are not trusted. `{command}` shows them."

    def layers(self) -> Iterator[Layer]:
        """The rules that hold: all that restrict, and those of the others that the user agreed to."""
        for file in self.files:
            permissions = {key: file.permissions[key] for key in ("deny", "ask")}
            for key in ("allow", "add_dirs"):
                permissions[key] = [str(value) for value in self._agreed_values(key, file)]
            yield Layer(file.name, {"permissions": {key: values for key, values in permissions.items() if values}})

    def hooks(self) -> list[ImportedHook]:
        """The hooks that the user agreed to. One that is in several files runs once."""
        hooks = (hook for file in self.files for hook in self._agreed_values("hooks", file))
        return list({repr(hook): hook for hook in hooks if isinstance(hook, ImportedHook)}.values())

    def agree(self) -> None:
        """Record that the user agrees to all that `describe` showed."""
        self._store(self._agreed | {grant.fingerprint for grant in self._grants})

    def revoke(self) -> None:
        """Forget all that the user agreed to."""
        self._store(set())

    def _store(self, fingerprints: set[str]) -> None:
        write_record(self._root or Path.home(), RECORD, {"agreed": sorted(fingerprints)})
        self._agreed = fingerprints

    def _agreed_values(self, key: str, file: ImportedSettings) -> list[str | ImportedHook]:
        grants = (grant for grant in self._grants if grant.key == key and grant.file is file)
        return [grant.value for grant in grants if grant.fingerprint in self._agreed]

    @cached_property
    def _agreed(self) -> set[str]:
        agreed = read_record(self._root or Path.home(), RECORD).get("agreed")
        return set(map(str, agreed)) if isinstance(agreed, list) else set()

    @cached_property
    def _grants(self) -> list[_Grant]:
        grants = []
        for file in self.files:
            for key, verb in (("allow", "allow"), ("add_dirs", "count as part of the project")):
                for text in dict.fromkeys(file.permissions.get(key, ())):
                    scripts = self._scripts(text, self._root)
                    fingerprint = _fingerprint(key, text, *scripts.values())
                    grants.append(_Grant(file, key, text, f"{file.name}: {verb} {text}", fingerprint))
            for hook in file.hooks:
                hook.scripts = self._scripts(without_project_variable(hook.command), hook.folder)
                when = " ".join(filter(None, [hook.claude_event, hook.match]))
                fingerprint = _fingerprint(when, hook.command, *hook.conditions, file.name, *hook.scripts.values())
                grants.append(_Grant(file, "hooks", hook, f"{file.name}: at {when}, run {hook.command}", fingerprint))
        return grants

    def _scripts(self, text: str, folder: Path | None) -> dict[Path, str]:
        return {path: file_digest(path) for path in scripts_named_in(text, folder)} if folder else {}


def _fingerprint(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
