"""`pygent trust`."""

import sys
from pathlib import Path

import click

from pygent.commands._options import Options
from pygent.errors import UsageError


@click.command("trust")
@click.option("--yes", "-y", is_flag=True, help="Agree without being asked.")
@click.option("--revoke", "should_revoke", is_flag=True, help="Revoke the trust.")
@click.pass_obj
def command(options: Options, yes: bool, should_revoke: bool) -> None:
    """Show what this project wants to run or allow, and agree to it."""
    from pygent.config.folders import find_root, is_too_broad
    from pygent.config.trust import Trust, revoke

    directory = options.flags.get("directory") or Path.cwd()
    if not directory.is_dir() or is_too_broad(root := find_root(directory)):
        raise UsageError(f"{directory} is not a project's folder, so it cannot be trusted. Go to one, or use -C.")
    if should_revoke:
        revoke(root)
        click.echo("This project is no longer trusted.")
        return
    trust = Trust(root)
    if trust.config:
        trust.config.check(expanded=False)
    click.echo(trust.describe())
    if trust.granted:
        click.echo("It is trusted already. `pygent trust --revoke` reverses that.")
    elif not (yes or sys.stdin.isatty()):
        raise UsageError("There is no terminal to ask in. To agree to the above, run: pygent trust --yes")
    elif yes or click.confirm("Trust this project?"):
        trust.grant()
        click.echo("Trusted.")
