"""Starts a front end."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pygent.commands._options import Options
from pygent.errors import NoModelError, UsageError

if TYPE_CHECKING:
    from pygent.config.settings import Settings
    from pygent.runtime import Agent


def app(options: Options, prompt: str, resume: str | bool) -> None:
    """Open the terminal app. An empty `resume` asks which session."""
    from pygent.tui.launch import run_app

    if models := options.flags["attempt"]:
        if not prompt:
            raise UsageError('--attempt needs a task, as in: pygent --attempt MODEL --attempt MODEL "fix the test"')
        prompt = f"/attempts {','.join(models)} {prompt}"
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
    attempts = options.flags["attempt"]
    try:
        agent = Agent(options.settings(), resume=resume)
    except NoModelError:
        if not attempts:
            raise
        agent = Agent(options.plus({"llm__model": attempts[0]}).settings())
    if schema_file:
        _set_output_schema(agent, schema_file)
    attach_console(agent)
    agent.warm()
    task = f"{prompt}\n\n{piped_input(required=not prompt)}".strip()
    if not task:
        raise UsageError('There is no task. Give one, as in: pygent -p "fix the failing test"')
    return asyncio.run(run_task(agent, task.encode(errors="replace").decode(), as_json=as_json, attempts=attempts))


def for_parent(options: Options) -> None:
    """Work for the pygent that started this one."""
    import asyncio
    import socket

    from pygent.core.providers.discovery import choose_provider
    from pygent.headless.for_parent import serve_parent
    from pygent.runtime import Agent
    from pygent.runtime.channel import receive_setup

    end = socket.socket(fileno=options.flags["parent"])
    setup = receive_setup(end)
    settings = setup.settings or options.settings()
    session: str | bool = False
    if name := options.flags["draft"]:
        session = _enter_draft(settings, name)
    provider = choose_provider(settings, setup.model)[0] if setup.model else None
    asyncio.run(serve_parent(Agent(settings, provider=provider, resume=session), end, setup))


def in_draft(options: Options, prompt: str, resume: str | bool) -> tuple[Options, str | bool]:
    """Enter the draft that `--draft` names, or that a resumed session belongs to. Returns what to run there."""
    name = options.flags["draft"]
    if name is None and not (resume and isinstance(resume, str)):
        return options, resume
    from pygent.session.storage import SessionStore

    settings = options.settings()
    if name is None and not (name := SessionStore(settings).draft_of(str(resume))):
        return options, resume
    from pygent.workspace.drafts.draft import reserve_name

    name = name or reserve_name(settings.root, prompt)
    latest = _enter_draft(settings, name)
    print(f"Working in draft {name}. To take its changes: pygent drafts apply {name}", file=sys.stderr)
    directory = settings.provenance.start_folder or settings.root
    return options.plus({"directory": directory}), latest if isinstance(resume, bool) else resume


def _enter_draft(settings: "Settings", name: str) -> bool:
    """Enter a draft, and point the settings at it. Returns whether it has a session to continue."""
    from pygent.session.storage import SessionStore
    from pygent.workspace.drafts.draft import find_draft
    from pygent.workspace.drafts.entering import enter

    provenance = settings.provenance
    root = enter(find_draft(settings.root, name, may_be_new=True))
    if provenance.start_folder:
        provenance.start_folder = root / provenance.start_folder.relative_to(settings.root)
    provenance.root = root
    return SessionStore(settings).latest_id() is not None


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
