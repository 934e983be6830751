"""`pygent sessions`."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from pygent.commands._options import Options
from pygent.errors import UsageError

if TYPE_CHECKING:
    from pygent.session.models import Session, Summary
    from pygent.session.storage import SessionStore

MAX_IMPORT_MB = 500
_ID = click.argument("prefix", metavar="ID")


@click.group("sessions")
def command() -> None:
    """Manage this project's saved sessions. Any unique prefix of an id works."""


@command.command("list")
@click.argument("parent", metavar="[ID]", required=False)
@click.pass_obj
def list_sessions(options: Options, parent: str | None) -> None:
    """List the sessions, newest first. With an ID, list the conversations of that session's sub-agents."""
    store = _store(options)
    if parent:
        _print_summaries(store.sub_agents(store.read(parent).id), store.notices, "That session ran no sub-agent.")
    else:
        _print_summaries(store.summaries(), store.notices, "This project has no sessions yet.")


@command.command()
@_ID
@click.pass_obj
def show(options: Options, prefix: str) -> None:
    """Print a session's conversation."""
    from pygent.messages import printable
    from pygent.session.format import to_markdown

    session = _read(options, prefix)
    click.echo(printable(to_markdown(session)), nl=False)
    for summary in reversed(_store(options).sub_agents(session.id)):
        click.echo(printable(f"\nSub-agent, which `pygent sessions show {summary.id}` prints: {summary.title}"))


@command.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.pass_obj
def search(options: Options, words: tuple[str, ...]) -> None:
    """List the sessions that contain some text, ignoring case."""
    store = _store(options)
    _print_summaries(store.search(" ".join(words)), store.notices, "No session contains that text.")


@command.command()
@_ID
@click.option("--format", "kind", type=click.Choice(["json", "markdown"]), default="json", help="JSON can be imported.")
@click.pass_context
def export(ctx: click.Context, prefix: str, kind: str) -> None:
    """Print a session as one JSON document, or as Markdown."""
    import json

    from pygent.session.format import to_document

    if kind == "markdown":
        ctx.invoke(show, prefix=prefix)
    else:
        click.echo(json.dumps(to_document(_read(ctx.obj, prefix)), indent=1))


@command.command("import")
@click.argument("name", metavar="[FILE | ID]", required=False)
@click.option("--from", "agent", type=click.Choice(["claude", "codex"]), help="With no ID, list that agent's sessions.")
@click.pass_obj
def import_session(options: Options, name: str | None, agent: str | None) -> None:
    """Add an exported session, from a file or `-`, or a session of Claude Code or Codex, and print its id."""
    if agent:
        _import_from_agent(options, agent, name)
    elif name:
        click.echo(_store(options).add(_read_export(name)))
    else:
        raise UsageError("Give the FILE that `sessions export` wrote, or --from claude or --from codex.")


@command.command()
@_ID
@click.option("--at", metavar="ENTRY", help="Copy up to this entry, which may be one that was rewound.")
@click.pass_obj
def fork(options: Options, prefix: str, at: str | None) -> None:
    """Copy a session to a new one, and print its id."""
    click.echo(_store(options).fork(prefix, at))


@command.command()
@_ID
@click.pass_obj
def delete(options: Options, prefix: str) -> None:
    """Delete a session permanently."""
    click.echo(f"Deleted session {_store(options).delete(prefix)}.")


def _import_from_agent(options: Options, agent: str, name: str | None) -> None:
    from pygent.runtime import session_import

    settings = options.settings()
    source = session_import.SOURCES[agent]
    if not name:
        summaries = session_import.list_sessions(source, settings.root)
        _print_summaries(summaries, [], f"{source.name} has no sessions for {settings.root}.")
        if summaries:
            click.echo(f"To import one: pygent sessions import --from {agent} ID", err=True)
        return
    session = session_import.import_session(source, name, settings)
    click.echo(session_id := _store(options).add(session))
    for notice in [*session.notices, f"To continue it: pygent --resume {session_id}"]:
        click.echo(notice, err=True)


def _read_export(name: str) -> "Session":
    import json

    from pygent.session.format import from_document

    file = click.File("rb").convert(name, None, click.get_current_context())
    if len(data := file.read(MAX_IMPORT_MB * 2**20 + 1)) > MAX_IMPORT_MB * 2**20:
        raise UsageError(f"The file is larger than {MAX_IMPORT_MB} MB, the most that can be imported.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"The file is not one JSON document ({error}). `sessions export` writes one; another agent's needs --from."
        ) from None
    return from_document(document)


def _store(options: Options) -> "SessionStore":
    from pygent.session.storage import SessionStore

    return SessionStore(options.settings())


def _read(options: Options, prefix: str) -> "Session":
    session = _store(options).read(prefix)
    for notice in session.notices:
        click.echo(notice, err=True)
    return session


def _print_summaries(summaries: "list[Summary]", notices: list[str], if_none: str) -> None:
    from pygent.messages import printable

    for notice in notices:
        click.echo(notice, err=True)
    rows = [
        f"{one.id}  {datetime.fromtimestamp(one.updated):%F %R}  {one.title[:70]}"
        + (f"\n    {one.excerpt}" if one.excerpt else "")
        for one in summaries
    ]
    click.echo(printable("\n".join(rows)) or if_none, err=not rows)
