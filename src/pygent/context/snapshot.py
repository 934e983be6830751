"""Describes the environment at the start of a session, which saves the model its first few calls."""

import os
import shutil
import subprocess
from contextlib import suppress
from datetime import date

from pygent.config.settings import Settings
from pygent.errors import ToolError
from pygent.messages import ToolRisk, printable
from pygent.workspace import git
from pygent.workspace.environment import command_environment
from pygent.workspace.git_head import git_branch
from pygent.workspace.globs import Globs
from pygent.workspace.process import Launch

MAX_ENTRIES = 30
GIT_TIMEOUT = 0.5  # Seconds. The first request waits for it.
TOOLCHAINS = ("python3", "uv", "node", "npm", "pnpm", "cargo", "go", "java", "gcc", "make", "docker")


def snapshot(settings: Settings) -> str:
    """Return the folder, the date, git's state, the top-level layout and the installed toolchains. This blocks."""
    facts = {
        "Project root": str(settings.root),
        "Date": date.today().isoformat(),
        "Git": _git_state(settings),
        "Top level": _layout(settings),
        "Installed": " ".join(filter(shutil.which, TOOLCHAINS)),
    }
    lines = (f"{label}: {printable(' '.join(value.split()))}" for label, value in facts.items() if value)
    return "\n".join(["# At the start of this session", *lines])


def _layout(settings: Settings) -> str:
    names = []
    with suppress(OSError), os.scandir(settings.root) as entries:
        names = sorted(entry.name + ("/" if entry.is_dir() else "") for entry in entries if entry.name[0] != ".")
    if settings.context.exclude:
        hidden = Globs(settings.context.exclude)
        names = [name for name in names if not hidden.covers(name)]
    more = [f"and {len(names) - MAX_ENTRIES} more"] if len(names) > MAX_ENTRIES else []
    return ", ".join([name[:60] for name in names[:MAX_ENTRIES]] + more)


def _git_state(settings: Settings) -> str:
    """Return the branch and the number of changed files. The count is left out if git is slow or could run code."""
    if not (branch := git_branch(settings.root)):
        return ""
    base = Launch(["git"], settings.root, command_environment(settings))
    with suppress(OSError, subprocess.SubprocessError, ToolError):
        if not git.runs_programs(base, "status", ToolRisk.LOW):
            status = git.command(base, ["status", "--porcelain"], reading=True)
            output = subprocess.check_output(
                status.argv, cwd=status.cwd, env=status.env, stderr=subprocess.DEVNULL, timeout=GIT_TIMEOUT
            )
            count = len(output.splitlines())
            return f"on {branch}, {count} uncommitted {'path' if count == 1 else 'paths'}"
    return f"on {branch}"
