"""`pygent redo`."""

import sys

import click

from pygent.commands._options import Options


@click.command("redo")
@click.option("--force", is_flag=True, help="Redo even though the agent has changed files since the undo.")
@click.pass_obj
def command(options: Options, force: bool) -> None:
    """Reverse the latest undo."""
    from pygent.workspace.undo.history import History

    report = History(options.settings()).redo(force=force)
    click.echo(report)
    sys.exit(1 if report.plan.failed else 0)
