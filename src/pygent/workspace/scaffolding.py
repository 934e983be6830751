"""Plans a new project from a template: a folder whose file names and contents use {{name}} and {{package}}."""

import keyword
import os
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pygent.config.folders import config_folder
from pygent.errors import ToolError, did_you_mean
from pygent.workspace.changes import FileChange
from pygent.workspace.paths import Workspace

MAX_FILES = 500
MAX_BYTES = 10_000_000
BUILT_IN = Path(__file__).with_name("templates")
_SKIPPED = {".git", "__pycache__", "node_modules", ".venv"}


def find_template(workspace: Workspace, template: str) -> tuple[Path, bool]:
    """Find a template by name or path. Returns its folder, and whether it can be read without approval."""
    shelves = {BUILT_IN: True, config_folder() / "templates": True, workspace.root / ".pygent/templates": False}
    named = {path.name: (path.resolve(), own) for shelf, own in shelves.items() for path in shelf.glob("*/")}
    if template in named:
        return named[template]
    if template.strip() and (folder := workspace.resolve(template)).is_dir():
        return folder, False
    raise ToolError(f'There is no template "{template}".{did_you_mean(template, named)}')


def template_files(folder: Path) -> list[Path]:
    """The regular files of a template. Symlinks are skipped, since they could lead anywhere."""
    files = sorted(islice(_walk(folder), MAX_FILES + 1))
    if not 0 < len(files) <= MAX_FILES or sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise ToolError(f"A template holds 1 to {MAX_FILES} files, of {MAX_BYTES:,} bytes at most. {folder} does not.")
    return files


def plan_project(workspace: Workspace, folder: Path, name: str, destination: Path) -> list[FileChange]:
    """The files to create. Raises a `ToolError` if any of them exists."""
    package = re.sub(r"[.-]", "_", name).lower()
    if not re.fullmatch(r"[A-Za-z]([\w.-]{0,62}[A-Za-z\d])?", name, re.ASCII):
        raise ToolError(f"{name!r} cannot name a project. Use letters, digits, - and _, starting with a letter.")
    is_python = folder.parent == BUILT_IN.resolve() and folder.name.startswith("python")
    if is_python and (keyword.iskeyword(package) or package in {*sys.stdlib_module_names, "pytest", "tests"}):
        raise ToolError(f"The name {package} is already used by Python. Choose another.")

    def filled(data: bytes) -> bytes:
        return (
            data
            if b"\0" in data
            else data.replace(b"{{name}}", name.encode()).replace(b"{{package}}", package.encode())
        )

    changes = []
    taken = []
    for file in template_files(folder):
        entry = destination / os.fsdecode(filled(os.fsencode(file.relative_to(folder)))).removesuffix(".tmpl")
        target = workspace.resolve(str(entry))
        taken += [entry] if os.path.lexists(entry) else [parent for parent in target.parents if parent.is_file()]
        changes.append(FileChange(target, workspace.name(target), None, filled(file.read_bytes())))
    if taken:
        names = ", ".join(dict.fromkeys(map(workspace.name, taken)))
        raise ToolError(f"Nothing was written, since these exist: {names}. Choose another path.")
    return changes


def _walk(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name not in _SKIPPED and not entry.is_symlink():
            if entry.is_dir():
                yield from _walk(entry)
            elif entry.is_file():
                yield entry
