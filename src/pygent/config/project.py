"""Reads what a project's manifests say: its name, type, test command, entry points and dependencies."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path

from pygent.config.folders import find_root
from pygent.config.reading import parse_toml, read_text
from pygent.config.settings import ProjectSettings, Settings
from pygent.errors import UsageError


@dataclass(frozen=True)
class Manifest:
    """What one manifest says about a project. `commands` lists the commands other than the test command."""

    type: str
    name: str | None = None
    test_command: str | None = None
    dependencies: list[str] = field(default_factory=list)
    entry_points: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


def project_facts(settings: Settings) -> ProjectSettings:
    """The `[project]` settings, with the gaps filled in from the manifest."""
    return detect(package_folder(settings)).model_copy(update=settings.project.model_dump(exclude_none=True))


def package_folder(settings: Settings) -> Path:
    """Return the package of a monorepo that the user started in, if it has tests of its own, or else the root."""
    start = settings.provenance.start_folder
    if start and not settings.project.test_command:
        for folder in takewhile(lambda folder: folder != settings.root, (start, *start.parents)):
            if any(manifest.test_command for manifest in manifests(folder)):
                return folder
    return settings.root


def find_virtual_environment(folder: Path) -> Path | None:
    """Return a folder's Python virtual environment, if it has one."""
    return next((folder / name for name in (".venv", "venv") if (folder / name / "bin").is_dir()), None)


def detect(root: Path) -> ProjectSettings:
    """Detect the project's settings from the first readable manifest or, with none, from its test files."""
    for found in manifests(root):
        name = found.name if isinstance(found.name, str) else None
        return ProjectSettings(name=name or root.name, type=found.type, test_command=found.test_command)
    if _test_files(root):
        return ProjectSettings(name=root.name, type="python", test_command=_python_tests(root, ""))
    return ProjectSettings(name=root.name)


def manifests(root: Path) -> Iterator[Manifest]:
    """Read each manifest in a folder. An invalid one is skipped, since fixing it may be the task."""
    for name, reader in _READERS.items():
        if (root / name).is_file() and (root / name).resolve().is_relative_to(root.resolve()):
            with suppress(UsageError, ValueError, AttributeError, TypeError, RecursionError):
                yield reader(read_text(root / name), root)


def _is_locked(folder: Path, lock_file: str) -> bool:
    """Return whether a package has a lock file. In a workspace, that is at the repository's root."""
    return any((place / lock_file).exists() for place in (folder, find_root(folder)))


def _python(text: str, root: Path) -> Manifest:
    manifest = parse_toml(text, "pyproject.toml")
    project = manifest.get("project", {})
    tools = manifest.get("tool", {})
    poetry = tools.get("poetry", {})
    runner = next((f"{tool} run " for tool in ("uv", "poetry", "pdm") if _is_locked(root, f"{tool}.lock")), "")
    checkers = {"ruff": "ruff check", "mypy": "mypy", "black": "black --check .", "pyright": "pyright"}
    return Manifest(
        "python",
        project.get("name") or poetry.get("name"),
        runner + _python_tests(root, text),
        [*project.get("dependencies", []), *poetry.get("dependencies", {})],
        [f"{name} = {target}" for name, target in (project.get("scripts") or poetry.get("scripts", {})).items()],
        [runner + command for tool, command in checkers.items() if tool in tools],
    )


def _requirements(text: str, root: Path) -> Manifest:
    return Manifest("python", None, _python_tests(root, text), re.findall(r"^[\w.\[\]-]+(?=[\s<>=!~;]|$)", text, re.M))


def _test_files(root: Path) -> list[Path]:
    """A few of a Python project's test files, from the first usual place that has any."""
    for folder in (root / "tests", root / "test", root):
        if found := list(islice((path for path in folder.glob("test*.py") if path.is_file()), 5)):
            return found
    return []


def _python_tests(root: Path, manifest: str) -> str:
    """The command for pytest, unless the project knows only unittest."""
    files = [] if "pytest" in manifest or (root / "pytest.ini").exists() else _test_files(root)
    with suppress(UsageError):
        if files and all("TestCase" in (text := read_text(path)) and "pytest" not in text for path in files):
            folder = files[0].parent
            found_from_root = folder == root or (folder / "__init__.py").exists()
            return "python3 -m unittest" + ("" if found_from_root else f" discover -s {folder.name}")
    return "pytest"


def _node(text: str, root: Path) -> Manifest:
    manifest = json.loads(text)
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
    client = next((client for lock, client in locks.items() if _is_locked(root, lock)), "npm")
    scripts = manifest.get("scripts", {})
    programs = manifest.get("bin", {})
    has_tests = scripts.get("test") and "no test specified" not in scripts["test"]  # What `npm init` writes.
    entries = [
        manifest.get("main"),
        manifest.get("exports"),
        *(programs.values() if isinstance(programs, dict) else [programs]),
    ]
    return Manifest(
        "node",
        manifest.get("name"),
        f"{client} test" if has_tests else None,
        [*manifest.get("dependencies", {}), *(f"{name} (dev)" for name in manifest.get("devDependencies", {}))],
        [entry for entry in entries if isinstance(entry, str)],
        [f"{client} run {name}" for name in scripts if name != "test"],
    )


def _rust(text: str, _root: Path) -> Manifest:
    manifest = parse_toml(text, "Cargo.toml")
    name = manifest.get("package", {}).get("name")
    tests = "cargo test --workspace" if "workspace" in manifest else "cargo test"
    needs = list(manifest.get("dependencies", {}))
    return Manifest("rust", name, tests, needs, commands=["cargo build"])


def _go(text: str, _root: Path) -> Manifest:
    module = re.search(r'^module\s+"?([^\s"]+)', text, re.MULTILINE)
    needs = re.findall(r"^(?:require)?[ \t]+(\S+) v\S+$", text, re.MULTILINE)
    return Manifest("go", module[1] if module else None, "go test ./...", needs, commands=["go build ./..."])


_READERS: dict[str, Callable[[str, Path], Manifest]] = {
    "pyproject.toml": _python,
    "package.json": _node,
    "Cargo.toml": _rust,
    "go.mod": _go,
    "requirements.txt": _requirements,
    "setup.py": lambda text, root: Manifest("python", None, _python_tests(root, text)),
}
