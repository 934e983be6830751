"""`pygent mcp`."""

import os
import re
import shlex
import sys

import click

from pygent.commands._options import Options
from pygent.errors import UsageError, did_you_mean
from pygent.messages import Json, printable

NO_SERVERS = "No MCP server is configured. `pygent mcp add` adds one."


@click.group("mcp")
def command() -> None:
    """Add, list, test and sign in to MCP servers."""


@command.command("add")
@click.argument("name")
@click.argument("target", nargs=-1, required=True, metavar="URL | -- PROGRAM [ARG ...]")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="An environment variable for the program.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="A header for the URL.")
@click.option("--sse", is_flag=True, help="The URL speaks the older SSE transport.")
def add(name: str, target: tuple[str, ...], env: tuple[str, ...], header: tuple[str, ...], sse: bool) -> None:
    """Add a server for all your projects. In a value, ${NAME} is read from the environment at each start."""
    from pygent.extensions.mcp.config import own_file, read_list, write_own_list

    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
        raise UsageError(f'"{name}" cannot name a server. Use up to 40 letters, digits, _ and -.')
    entries = read_list(own_file())
    is_url = target[0].lower().startswith(("http://", "https://"))
    if name in entries:
        raise UsageError(f"There is already a server {name}. `pygent mcp remove {name}` removes it.")
    if (env or target[1:]) if is_url else (header or sse):
        raise UsageError("--header and --sse go with a URL; --env and arguments go with a program.")
    entry: Json
    if is_url:
        entry = {"type": "sse" if sse else "http", "url": target[0], "headers": _pairs(header, ":", "--header")}
    else:
        program = _absolute_if_file(target[0]) if os.sep in target[0] else target[0]
        entry = {"command": program, "args": list(map(_absolute_if_file, target[1:])), "env": _pairs(env, "=", "--env")}
    write_own_list(entries | {name: entry})
    click.echo(f"Added {name} to {own_file()}. `pygent mcp test {name}` tries it.")


@command.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Remove a server that `add` added."""
    from pygent.extensions.mcp.config import own_file, read_list, write_own_list

    entries = read_list(own_file())
    if name not in entries:
        raise UsageError(f'{own_file()} has no "{name}". Other files are yours to edit.{did_you_mean(name, entries)}')
    write_own_list({key: entry for key, entry in entries.items() if key != name})
    click.echo(f"Removed {name}.")


@command.command("import")
@click.argument("names", nargs=-1)
@click.pass_obj
def import_servers(options: Options, names: tuple[str, ...]) -> None:
    """Copy the named servers, or all, from Claude Code, Codex, Cursor and VS Code."""
    from pygent.extensions.mcp import importing

    for line in importing.import_servers(options.settings().root, names):
        click.echo(printable(line))


@command.command("login")
@click.argument("name")
@click.option("--scope", "scopes", multiple=True, metavar="SCOPE", help="One more OAuth scope to ask for.")
@click.pass_obj
def login(options: Options, name: str, scopes: tuple[str, ...]) -> None:
    """Sign in to a server with OAuth, in your browser."""
    import asyncio

    from pygent.extensions.mcp.config import find_server
    from pygent.extensions.mcp.oauth import log_in
    from pygent.headless.prompts import ConsolePrompter

    server = find_server(options.settings(), name)
    if not asyncio.run(log_in(name, server, ConsolePrompter(), scopes)):
        click.echo("Cancelled. You are not signed in.", err=True)
        sys.exit(1)
    click.echo(printable(f"Signed in to {name}."))


@command.command("logout")
@click.argument("name")
@click.pass_obj
def logout(options: Options, name: str) -> None:
    """Delete and revoke a server's OAuth tokens."""
    import asyncio

    from pygent.extensions.mcp.config import find_server
    from pygent.extensions.mcp.oauth import log_out

    was_signed_in = asyncio.run(log_out(find_server(options.settings(), name)))
    click.echo(printable(f"Signed out of {name}." if was_signed_in else f"You were not signed in to {name}."))


@command.command("list")
@click.pass_obj
def list_servers(options: Options) -> None:
    """List the servers, without starting them."""
    from pygent.config.secrets import redact
    from pygent.extensions.mcp.config import configured_servers

    settings = options.settings()
    notices = list(settings.provenance.notices)
    servers = configured_servers(settings, notices.append)
    for name, server in servers.items():
        # A URL's user part and query often hold a token.
        place = re.sub(r"(?<=//)[^/]*@|\?.*", "", server.url or shlex.join([server.command or "", *server.args]))
        click.echo(printable(f"{name}  {redact(place, settings)}"))
    for text in notices + ([] if servers else [NO_SERVERS]):
        click.echo(printable(text), err=True)


@command.command("test")
@click.argument("names", nargs=-1)
@click.pass_obj
def test(options: Options, names: tuple[str, ...]) -> None:
    """Start the named servers, or all, and say what each offers. Exits with 1 if any fails."""
    import asyncio

    from pygent.extensions.mcp.check import check_servers

    settings = options.settings()
    for text in settings.provenance.notices:
        click.echo(printable(text), err=True)
    outcomes = asyncio.run(check_servers(settings, *names))
    for name, _, status in outcomes:
        click.echo(printable(f"{name}  {status}"))
    if not outcomes:
        click.echo(NO_SERVERS, err=True)
    sys.exit(0 if all(works for _, works, _ in outcomes) else 1)


def _absolute_if_file(word: str) -> str:
    """Return a file's absolute path. The server starts in every project, where a relative path would not work."""
    return os.path.abspath(word) if os.path.isfile(word) and re.search(r"[./]", word) else word


def _pairs(texts: tuple[str, ...], separator: str, flag: str) -> dict[str, str]:
    pairs = [text.partition(separator) for text in texts]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise UsageError(f"{flag} takes NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}
