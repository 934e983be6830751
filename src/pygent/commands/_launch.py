"""Starts a front end."""

import sys

from pygent.commands._options import Options
from pygent.errors import UsageError


def app(options: Options, prompt: str, resume: str | bool) -> None:
    """Open the terminal app. An empty `resume` asks which session."""
    require_terminal()
    from pygent.tui.launch import run_app

    run_app(options.settings, prompt, resume)


def headless(options: Options, prompt: str, resume: str | bool, *, as_json: bool) -> int:
    """Do one task and return the exit code."""
    import asyncio

    from pygent.headless.piped import piped_input
    from pygent.headless.run import run_task
    from pygent.runtime import Agent

    if resume == "":
        raise UsageError("With -p, --resume needs an id. `pygent sessions list` shows them.")
    agent = Agent(options.settings(), resume=resume)
    agent.parts.provider.warm()
    task = f"{prompt}\n\n{piped_input(required=not prompt)}".strip()
    if not task:
        raise UsageError('There is no task. Give one, as in: pygent -p "fix the failing test"')
    return asyncio.run(run_task(agent, task.encode(errors="replace").decode(), as_json=as_json))


def require_terminal() -> None:
    """Raise a `UsageError` unless the app has a terminal to draw in."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError('The app needs a terminal. In a script or a pipe, use: pygent -p "your task"')
