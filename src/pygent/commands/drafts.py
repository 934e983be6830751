"""`pygent drafts`."""

import sys
from typing import TYPE_CHECKING

import click

from pygent.commands._options import Options

if TYPE_CHECKING:
    from pygent.workspace.drafts.draft import Draft

_NAME = click.argument("name")


@click.group("drafts")
def command() -> None:
    """Review, apply and discard this project's drafts. `pygent --draft` starts one."""


@command.command("list")
@click.pass_obj
def list_drafts(options: Options) -> None:
    """List the drafts, with their state, verdict, size and age."""
    from pygent.workspace.drafts import review

    _print(review.list_drafts(options.settings().root))


@command.command()
@_NAME
@click.pass_obj
def diff(options: Options, name: str) -> None:
    """Print a draft's changes that have not been applied."""
    from pygent.workspace.drafts import review

    for file in review.file_diffs(_find(options, name)):
        _print(file.diff.removesuffix("\n"))


@command.command()
@_NAME
@click.pass_obj
def path(options: Options, name: str) -> None:
    """Print the folder of a draft's files."""
    _print(str(_find(options, name).files))


@command.command()
@_NAME
@click.pass_obj
def apply(options: Options, name: str) -> None:
    """Merge a draft into the project. `pygent undo` takes that back."""
    from pygent.workspace.drafts import operations

    _print(operations.apply(_find(options, name), options.settings()))


@command.command()
@_NAME
@click.pass_obj
def branch(options: Options, name: str) -> None:
    """Keep a draft's commits as the branch pygent/NAME."""
    from pygent.workspace.drafts import operations

    _print(operations.keep_commits(_find(options, name)))


@command.command()
@_NAME
@click.option("--force", is_flag=True, help="Also discard work that has not been applied.")
@click.pass_obj
def discard(options: Options, name: str, force: bool) -> None:
    """Remove a draft. Its session is kept."""
    from pygent.workspace.drafts import operations

    draft = _find(options, name)
    if not force and sys.stdin.isatty() and (work := operations.unapplied_work(draft)):
        force = click.confirm(f"Draft {name} has {work}. Discard it?", abort=True)
    _print(operations.discard(draft, force=force))


def _find(options: Options, name: str) -> "Draft":
    from pygent.config.folders import draft_folder
    from pygent.errors import UsageError
    from pygent.workspace.drafts.draft import find_draft

    root = options.settings().root
    if draft_folder(root):
        raise UsageError("This is a draft. Run `pygent drafts` in the project itself.")
    return find_draft(root, name)


def _print(text: str) -> None:
    from pygent.messages import printable

    click.echo(printable(text) if sys.stdout.isatty() else text.encode(errors="backslashreplace").decode())
