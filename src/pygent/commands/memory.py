"""`pygent memory`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pygent.context.memory import MemoryStore


@click.group("memory", invoke_without_command=True)
@click.pass_context
def command(ctx: click.Context) -> None:
    """List, add, edit and delete what pygent remembers."""
    from pygent.context.memory import MemoryStore

    ctx.obj = MemoryStore(ctx.obj.settings().root)
    if not ctx.invoked_subcommand:
        ctx.invoke(list_notes)


@command.command("list")
@click.argument("query", required=False)
@click.pass_obj
def list_notes(store: "MemoryStore", query: str | None) -> None:
    """List the entries, or those that match some words."""
    from pygent.messages import printable

    notes = store.search(query, limit=20) if query else store.notes()
    click.echo(printable("\n".join(dict.fromkeys(note.line for note in notes))) or "Nothing found.", err=not notes)


@command.command()
@click.argument("note_id", metavar="ID")
@click.pass_obj
def show(store: "MemoryStore", note_id: str) -> None:
    """Print one entry."""
    from pygent.messages import printable

    click.echo(printable(store.get(note_id).text))


@command.command()
@click.argument("text", required=False)
@click.option("--file", "files", multiple=True, type=Path, metavar="FILE", help="Add a text file as a document.")
@click.option("--user", is_flag=True, help="For all your projects.")
@click.pass_obj
def add(store: "MemoryStore", text: str | None, files: tuple[Path, ...], user: bool) -> None:
    """Add a fact, or documents."""
    if text or not files:
        click.echo(store.add(text or "", scope="user" if user else "project"))
    for path in files:
        click.echo(store.add_document(path, "user" if user else "project"))


@command.command()
@click.argument("note_id", metavar="ID")
@click.argument("text", required=False)
@click.pass_obj
def edit(store: "MemoryStore", note_id: str, text: str | None) -> None:
    """Replace an entry's text, in $EDITOR unless it is given."""
    if (new := click.edit(store.get(note_id).text) if text is None else text) is not None:
        store.edit(note_id, new)


@command.command()
@click.argument("note_id", metavar="ID")
@click.pass_obj
def delete(store: "MemoryStore", note_id: str) -> None:
    """Delete an entry."""
    store.delete(note_id)
