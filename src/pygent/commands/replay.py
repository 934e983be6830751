"""`pygent replay`."""

import sys
from typing import Any

import click

from pygent.commands import _launch
from pygent.commands._options import Options, model_options
from pygent.errors import UsageError


@click.command("replay")
@click.argument("session_id", metavar="ID")
@click.option("--json", "as_json", is_flag=True, help="Print its events, one a line.")
@click.option(
    "--fork", "at", type=int, metavar="STEP", help="Continue live from this step; in a pipe, print the new id."
)
@model_options
@click.pass_obj
def command(options: Options, /, session_id: str, as_json: bool, at: int | None, **flags: Any) -> None:
    """Play a session back with no model and no side effects, or fork it at a step."""
    from pygent.session.replay import steps_of
    from pygent.session.storage import SessionStore

    if as_json and at is not None:
        raise click.UsageError("Give --json or --fork, not both.")
    options = options.plus(flags)
    settings = options.settings()
    store = SessionStore(settings)
    session = store.read(session_id)
    if not (steps := steps_of(session)):
        raise UsageError(f"Session {session.id} has no messages to play. `pygent sessions list` shows the others.")
    in_terminal = sys.stdin.isatty() and sys.stdout.isatty()

    if at is None and (as_json or not in_terminal):
        from pygent.headless.run import show

        for event in (event for step in steps for event in step.events):
            show(event, as_json=as_json)
        return
    if at is None:
        from pygent.tui.screens.replay import ReplayApp

        if not (fork := ReplayApp(session.id, steps, settings).run()):
            return
        at = fork.step
        options = options.plus({"llm__model": fork.model or None})
    if not 1 <= at <= len(steps):
        raise UsageError(f"Session {session.id} has steps 1 to {len(steps)}. Give --fork one of those.")
    forked = store.fork(session.id, steps[at - 1].entries[-1].id)
    if in_terminal:
        _launch.app(options, "/go" if steps[at - 1].awaits_reply else "", forked)
    else:
        click.echo(forked)
