"""Project trust: which of a project's settings need the user's consent, and whether it was given."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pygent.config.folders import is_too_broad
from pygent.config.formats import find_config, parse_shared_json
from pygent.config.layers import LISTS_OF_COMMANDS, Layer, flatten
from pygent.config.reading import read_text
from pygent.config.records import read_record, write_record
from pygent.errors import UsageError
from pygent.messages import Json, printable

RECORD = "trust.json"
# The settings that need no trust: whole sections, or single keys.
_HARMLESS = ("version", "project", "context", "system_prompt.content", "permissions.deny", "permissions.ask")
# Most `.env` files are for the project's own program. These environment variables would affect pygent.
_AFFECTS_PYGENT = re.compile(
    r"(?i)^(PYGENT|OPENAI|ANTHROPIC|OLLAMA|LITELLM|AZURE|VERTEX)|_(API_KEY|API_BASE|BASE_URL|PROXY)$"
)
_SCRIPT = re.compile(r"\.(py|sh|bash|zsh|[cm]?[jt]s|rb|pl|php|lua|go|jar|awk)$")
_INTERPRETER = re.compile(r"(^|/)((ba|z|da)?sh|python[\d.]*|node|ruby|perl|source|\.)$")


class Trust:
    """The current state of a project's files that can run code or grant permissions.

    Attributes:
        config: The project's config, in full and with no variable expanded.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.config: Layer | None = None
        self._path = None if is_too_broad(root) else find_config(root / ".pygent")
        self._linked = bool(self._path and not self._path.resolve().is_relative_to(root))
        if self._path:
            try:
                self.config = Layer.read(self._path, str(self._path.relative_to(root)))
            except UsageError:
                if not self._linked or self.granted:
                    raise

    @property
    def granted(self) -> bool:
        """Whether the user trusts the project, and the files have not changed since."""
        return "files" in self._record and not self.changed and not is_too_broad(self.root)

    @property
    def changed(self) -> list[str]:
        """The files that changed since the user trusted the project."""
        if not isinstance(agreed := self._record.get("files"), dict):
            return ["the record of trust"] if "files" in self._record else []
        return sorted(name for name in {*agreed, *self.files} if agreed.get(name) != self.files.get(name))

    @cached_property
    def files(self) -> dict[str, str]:
        """The SHA-256 digest of each file that the trust applies to."""
        paths = [self._path, self.root / ".env", self.root / ".mcp.json", *self._plugins(), *self._scripts()]
        return {os.path.relpath(path, self.root): file_digest(path) for path in paths if path and os.path.isfile(path)}

    @cached_property
    def wants(self) -> list[tuple[str, str]]:
        """The settings that are skipped without trust, each as a short name and a full description."""
        if is_too_broad(self.root):
            return []
        wants = []
        if self._path and self._linked:
            wants.append(("a linked config", f"config from outside the project: {self._path.resolve()}"))
        for key, value in flatten(self.config.values if self.config else {}):
            if not _is_harmless(key) and value != []:
                for item in value if key in LISTS_OF_COMMANDS and isinstance(value, list) else [value]:
                    wants.append((f"[{key.partition('.')[0]}]", f"{key} = {_show(key, item)}"))
        wants += [
            (".env", f".env sets {name} = {_show(name, value)}") for name, value in self._variables_affecting_pygent()
        ]
        wants += [(".mcp.json", f".mcp.json: {key} = {_show(key, value)}") for key, value in flatten(self._servers)]
        wants += [("plugins", f"runs the plugin {path.relative_to(self.root)}") for path in self._plugins()]
        return wants

    def describe(self) -> str:
        """The text of the trust prompt."""
        lines = [f"{self.root} wants:", *(f"  {want}" for _, want in self.wants)]
        if not self.wants:
            lines = [f"{self.root} asks for nothing in pygent's files. Trust lets language servers and .env work."]
        if self.files:
            lines += ["", f"Trust lasts until one of these changes: {', '.join(self.files)}"]
        if self.changed:
            lines += [f"Changed since you last agreed: {', '.join(self.changed)}"]
        return "\n".join(printable(line).replace("\n", "\\n") for line in lines)

    def notice(self) -> str:
        """The notice that says what was skipped."""
        state = f"changed since you trusted it ({', '.join(self.changed)})" if self.changed else "is not trusted"
        skipped = ", ".join(dict.fromkeys(name for name, _ in self.wants))
        return printable(f"This project {state}, so pygent skipped: {skipped}. Run `pygent trust` to review that.")

    def harmless_config(self) -> Layer | None:
        """The part of the config that needs no trust."""
        if not self.config or self._linked:
            return None
        self.config.check(expanded=False)
        values = {
            name: section if _is_harmless(name) else {k: v for k, v in section.items() if _is_harmless(f"{name}.{k}")}
            for name, section in self.config.values.items()
            if _is_harmless(name) or isinstance(section, dict)
        }
        return replace(self.config, values=values)

    def grant(self) -> None:
        """Record that the user trusts the files as `describe` showed them."""
        if is_too_broad(self.root):
            raise UsageError(f"{self.root} is not a project, so it cannot be trusted. Go to a project's folder.")
        write_record(self.root, RECORD, {"files": self.files})
        self._record = {"files": self.files}

    @cached_property
    def _record(self) -> Json:
        return read_record(self.root, RECORD)

    @cached_property
    def _servers(self) -> Json:
        if not (path := self.root / ".mcp.json").is_file():
            return {}
        with suppress(UsageError):
            return parse_shared_json(read_text(path), path.name)
        return {"unreadable": True}

    def _plugins(self) -> list[Path]:
        return sorted((self.root / ".pygent" / "plugins").rglob("*.py"))

    def _variables_affecting_pygent(self) -> Iterator[tuple[str, str]]:
        if (path := self.root / ".env").is_file():
            with suppress(UsageError):
                pairs = re.findall(r"(?m)^[ \t]*(?:export[ \t]+)?'?(\w+)'?[ \t]*=(.*)", read_text(path))
                yield from ((name, value.strip()) for name, value in pairs if _AFFECTS_PYGENT.search(name))

    def _scripts(self) -> Iterator[Path]:
        """The project's scripts that its hooks, servers and rules refer to. Other files, such as logs, are left out."""
        values = self.config.values if self.config else {}
        allowed = [rules for key, rules in flatten(values) if key == "permissions.allow"]
        commands = [values.get(name) for name in (*LISTS_OF_COMMANDS, "mcp", "lsp")]
        for text in _strings([self._servers, allowed, commands]):
            yield from scripts_named_in(text, self.root)


def scripts_named_in(text: str, root: Path) -> Iterator[Path]:
    """The scripts under `root` that a command line or a rule refers to."""
    words = re.findall(r"""[^\s"'`;&|<>()=]+""", text)
    quoted = re.findall(r'"([^"]+)"', text) + re.findall(r"'([^']+)'", text)
    for before, word in [*zip(["", *words], words, strict=False), *(("", word) for word in [text, *quoted])]:
        name = re.sub(r"^\$\{?\w+\}?/|^/(?=\.)", "", word)
        module = name.replace(".", "/")
        for path in (root / n for n in (name, f"{module}.py", f"{module}/__main__.py")):
            inside = Path(os.path.normpath(path)).is_relative_to(root)
            runs = _SCRIPT.search(path.name) or _INTERPRETER.search(before)
            if inside and os.path.isfile(path) and (runs or os.access(path, os.X_OK)):
                yield path


def revoke(root: Path) -> None:
    """Revoke the trust in a project."""
    write_record(root, RECORD, {})


def _is_harmless(key: str) -> bool:
    return key in _HARMLESS or key.partition(".")[0] in _HARMLESS


def _show(key: str, value: Any) -> str:
    """Format a value for the trust prompt. Secrets are hidden, but `${VAR}` references are shown."""
    if re.search(r"(?i)(key|token|secret|password|authorization)$", key) and "${" not in str(value):
        return "********"
    return json.dumps(value, ensure_ascii=False, default=str)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def file_digest(path: Path) -> str:
    """The SHA-256 digest of a file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
