"""The tasks of a batch: from a file of JSON lines, or the samples that ship with pygent."""

import json
import os
import shlex
import sys
import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from pygent.config.reading import read_text
from pygent.errors import UsageError, did_you_mean

REQUIRED = ("id", "repo", "prompt")
OPTIONAL = ("check", "ref")
MAX_BYTES = 200_000_000


@dataclass(frozen=True)
class Task:
    """One task in one repository. A sample has `files` in place of a `repo`."""

    id: str
    repo: str
    prompt: str
    check: str | None = None
    ref: str | None = None
    files: dict[str, str] = field(default_factory=dict)


def read_tasks(path: Path) -> list[Task]:
    """Read a whole task file.

    Raises:
        UsageError: It cannot be read, or a line is wrong. The message has the line's number.
    """
    tasks: list[Task] = []
    lines: dict[str, int] = {}
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if not line.strip():
            continue
        try:
            task = _parse(line, path.parent)
            if lines.setdefault(task.id, number) != number:
                raise ValueError(f'the id "{task.id}" is on line {lines[task.id]} too. Give each task its own.')
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
        tasks.append(task)
    if not tasks:
        raise UsageError(f'{path} has no tasks. Write one a line: {{"id": "a", "repo": ".", "prompt": "..."}}')
    return tasks


def sample_tasks() -> list[Task]:
    """The samples. Their checks stay outside the repository, where the model can neither read nor change them."""
    samples = tomllib.loads(files(__package__).joinpath("samples.toml").read_text(encoding="utf-8"))
    return [
        Task(name, "", sample["prompt"], shlex.join([sys.executable, "-c", sample["check"]]), files=sample["files"])
        for name, sample in samples.items()
    ]


def _parse(line: str, folder: Path) -> Task:
    try:
        fields = json.loads(line)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not JSON ({getattr(error, 'msg', 'too deep')}). Write one object a line.") from None
    if not isinstance(fields, dict):
        raise ValueError('a task is an object with "id", "repo" and "prompt".')
    for key, value in fields.items():
        if key not in REQUIRED + OPTIONAL:
            raise ValueError(f'unknown key "{key}".{did_you_mean(key, REQUIRED + OPTIONAL)}')
        if not (value is None and key in OPTIONAL) and not (isinstance(value, str) and value.strip()):
            raise ValueError(f'"{key}" must be text in quotes, and not empty.')
    if missing := [key for key in REQUIRED if key not in fields]:
        raise ValueError(f'"{missing[0]}" is missing. A task needs "id", "repo" and "prompt".')
    if (fields.get("ref") or "").startswith("-"):
        raise ValueError('"ref" must be a branch, a tag or a commit.')
    return Task(fields["id"], _locate(fields["repo"], folder), fields["prompt"], fields.get("check"), fields.get("ref"))


def _locate(repo: str, folder: Path) -> str:
    """Return a URL unchanged, or a path relative to the task file. As in git, a colon before any slash is a URL."""
    if ":" in repo.partition("/")[0]:
        return repo
    return str((folder / os.path.expanduser(repo)).resolve())
