"""`pygent config`."""

import json
import re

import click

from pygent.commands._options import Options

_SECRET_KEY = re.compile(r"\.(api_key$|env\.|headers\.)")
_URL_SECRET = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=key=)[^&\s\"]+|(?<=token=)[^&\s\"]+")


@click.group("config", invoke_without_command=True)
@click.pass_context
def command(ctx: click.Context) -> None:
    """Show each setting and where it came from. Keys are masked."""
    if ctx.invoked_subcommand:
        return
    from pygent.config.layers import flatten
    from pygent.config.project import project_facts

    options: Options = ctx.obj
    settings = options.settings()
    for notice in settings.provenance.notices:
        click.echo(notice, err=True)
    values = settings.model_dump(mode="json") | {"project": project_facts(settings).model_dump()}
    for key, value in flatten(values):
        fallback = "detected" if key.startswith("project.") and value else "default"
        shown = "(not set)" if value is None else "********" if _SECRET_KEY.search(key) else json.dumps(value)
        line = f"{key} = {_URL_SECRET.sub('********', shown)}"
        click.echo(f"{line:<60}  # {settings.provenance.origins.get(key, fallback)}")
