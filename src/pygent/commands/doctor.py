"""`pygent doctor`."""

import sys
from typing import Any

import click

from pygent.commands._options import Options, model_options


@click.command("doctor")
@model_options
@click.pass_obj
def command(options: Options, /, **flags: Any) -> None:
    """Check the set-up, and say how to fix any problems. It sends the model one tiny request."""
    import asyncio

    from pygent.headless.doctor import report

    sys.exit(asyncio.run(report(options.plus(flags).settings)))
