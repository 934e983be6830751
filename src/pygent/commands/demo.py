"""`pygent demo`."""

import click

from pygent.commands._launch import require_terminal


@click.command("demo")
def command() -> None:
    """Watch a scripted model fix a failing test in a scratch project. Needs no key."""
    require_terminal()
    from pygent.tui.launch import run_demo

    run_demo()
