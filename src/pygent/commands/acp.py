"""`pygent acp`."""

import os
import stat
from typing import Any

import click

from pygent.commands._options import Options, model_options
from pygent.errors import UsageError


@click.command("acp")
@click.option("--login", is_flag=True, help="Sign in and exit. An editor runs this in a terminal.")
@model_options
@click.pass_obj
def command(options: Options, /, login: bool, **flags: Any) -> None:
    """Serve an editor over the Agent Client Protocol, on stdin and stdout."""
    if login:
        from pygent.commands.login import command as log_in

        click.get_current_context().invoke(log_in)
        return
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        raise UsageError("`pygent acp` talks to an editor over pipes. Name it as the agent's command in your editor.")
    import asyncio

    from pygent.acp.server import serve

    given = options.plus(flags)
    asyncio.run(serve(lambda cwd, servers: given.plus({"directory": cwd, "mcp__servers": servers or None}).settings()))
