"""Runs git for pygent's own purposes, in a repository that may not be trusted."""

import os
import re
import subprocess
from pathlib import Path

from pygent.errors import PygentError
from pygent.workspace.programs import find_program

# Set inside a git hook, these would point every command at that hook's repository.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class GitError(PygentError):
    """git is missing, or has failed."""


def without_repository(environment: dict[str, str]) -> dict[str, str]:
    """Return an environment in which git finds its repository by the current folder."""
    return {name: value for name, value in environment.items() if name not in REPOSITORY_VARIABLES}


def plain_environment() -> dict[str, str]:
    """Return the environment for reading a repository: of git's variables, only those that choose its config."""
    return {name: value for name, value in os.environ.items() if not re.match("GIT_(?!CONFIG)", name)}


def run_git(folder: Path, *arguments: str, max_status: int = 0) -> str:
    """Run git with no hooks, and return its output, which `os.fsencode` turns back into the exact bytes."""
    no_programs = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
    command = [find_program("git", folder), *no_programs, *arguments]
    environment = without_repository(dict(os.environ))
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise GitError("git is not installed.") from None
    if not 0 <= done.returncode <= max_status:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout)
