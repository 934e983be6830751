"""`pygent sessions`."""

from datetime import datetime

import click

from pygent.commands._options import Options


@click.group("sessions")
def command() -> None:
    """Work with this project's saved sessions."""


@command.command("list")
@click.pass_obj
def list_sessions(options: Options) -> None:
    """List the sessions, newest first."""
    from pygent.messages import printable
    from pygent.session.storage import SessionStore

    summaries = SessionStore(options.settings().root).summaries()
    for summary in summaries:
        click.echo(printable(f"{summary.id}  {datetime.fromtimestamp(summary.updated):%F %R}  {summary.title[:70]}"))
    if not summaries:
        click.echo("This project has no sessions yet.", err=True)
