"""Reads a project's name, type and test command from its manifest."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pygent.config.reading import parse_toml, read_text
from pygent.config.settings import ProjectSettings, Settings
from pygent.errors import UsageError


def project_facts(settings: Settings) -> ProjectSettings:
    """The `[project]` settings, with the gaps filled in from the manifest."""
    return detect(settings.root).model_copy(update=settings.project.model_dump(exclude_none=True))


def detect(root: Path) -> ProjectSettings:
    """What the first readable manifest says. A broken one is passed over: mending it may be the task."""
    for manifest, reader in _READERS.items():
        if (root / manifest).is_file():
            with suppress(UsageError, ValueError, AttributeError, TypeError):
                facts = reader(read_text(root / manifest), root)
                return facts.model_copy(update={"name": facts.name or root.name})
    return ProjectSettings(name=root.name)


def _python(text: str, root: Path) -> ProjectSettings:
    manifest = parse_toml(text, "pyproject.toml")
    name = manifest.get("project", {}).get("name") or manifest.get("tool", {}).get("poetry", {}).get("name")
    runner = next((f"{tool} run " for tool in ("uv", "poetry", "pdm") if (root / f"{tool}.lock").exists()), "")
    return ProjectSettings(name=name, type="python", test_command=f"{runner}pytest")


def _node(text: str, root: Path) -> ProjectSettings:
    manifest = json.loads(text)
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
    client = next((client for lock, client in locks.items() if (root / lock).exists()), "npm")
    script = manifest.get("scripts", {}).get("test")
    has_tests = script and "no test specified" not in script  # The placeholder that `npm init` writes.
    return ProjectSettings(name=manifest.get("name"), type="node", test_command=f"{client} test" if has_tests else None)


def _rust(text: str, _root: Path) -> ProjectSettings:
    name = parse_toml(text, "Cargo.toml").get("package", {}).get("name")
    return ProjectSettings(name=name, type="rust", test_command="cargo test")


def _go(text: str, _root: Path) -> ProjectSettings:
    module = re.search(r'^module\s+"?([^\s"]+)', text, re.MULTILINE)
    return ProjectSettings(name=module[1] if module else None, type="go", test_command="go test ./...")


_READERS: dict[str, Callable[[str, Path], ProjectSettings]] = {
    "pyproject.toml": _python,
    "package.json": _node,
    "Cargo.toml": _rust,
    "go.mod": _go,
}
