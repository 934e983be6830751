"""Starts a front end."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pygent.commands._options import Options
from pygent.errors import UsageError

if TYPE_CHECKING:
    from pygent.runtime import Agent


def app(options: Options, prompt: str, resume: str | bool) -> None:
    """Open the terminal app. An empty `resume` asks which session."""
    require_terminal()
    from pygent.tui.launch import run_app

    run_app(options.settings, prompt, resume)


def headless(options: Options, prompt: str, resume: str | bool, *, as_json: bool, schema_file: Path | None) -> int:
    """Run one task and return the exit code."""
    import asyncio

    from pygent.headless.debugger import attach_console
    from pygent.headless.piped import piped_input
    from pygent.headless.run import run_task
    from pygent.runtime import Agent

    if resume == "":
        raise UsageError("With -p, --resume needs an id. `pygent sessions list` shows them.")
    agent = Agent(options.settings(), resume=resume)
    if schema_file:
        _set_output_schema(agent, schema_file)
    attach_console(agent)
    agent.warm()
    task = f"{prompt}\n\n{piped_input(required=not prompt)}".strip()
    if not task:
        raise UsageError('There is no task. Give one, as in: pygent -p "fix the failing test"')
    return asyncio.run(run_task(agent, task.encode(errors="replace").decode(), as_json=as_json))


def _set_output_schema(agent: "Agent", path: Path) -> None:
    from pygent.config.formats import parse_json
    from pygent.config.reading import read_text

    schema = parse_json(read_text(path), str(path))
    if not isinstance(schema, dict):
        raise UsageError(f'{path}: an output schema is a JSON object, such as {{"type": "object"}}.')
    try:
        agent.set_output_schema(schema)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def in_worktree(options: Options) -> Options:
    """Create a git worktree of the project, and return the options for working there."""
    from pygent.messages import printable
    from pygent.workspace.worktree import add_worktree

    worktree = add_worktree(options.settings().root)
    print(printable(f"Working in {worktree.path}, on the new branch {worktree.branch}."), file=sys.stderr)
    return options.plus({"directory": worktree.project})


def require_terminal() -> None:
    """Raise a `UsageError` unless the app has a terminal to draw in."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError('The app needs a terminal. In a script or a pipe, use: pygent -p "your task"')
