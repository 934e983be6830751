"""`pygent undo`."""

import sys

import click

from pygent.commands._options import Options


@click.command("undo")
@click.option("--force", is_flag=True, help="Also restore files that have changed since. Redo reverses it.")
@click.pass_obj
def command(options: Options, force: bool) -> None:
    """Undo the latest turn that changed anything in this project."""
    from pygent.workspace.undo.history import History

    report = History(options.settings()).undo(force=force)
    click.echo(report)
    sys.exit(1 if report.plan.failed else 0)
