"""`pygent trust`."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from pygent.commands._options import Options
from pygent.errors import UsageError


@click.command("trust")
@click.option("--yes", "-y", is_flag=True, help="Agree without being asked.")
@click.option("--revoke", "should_revoke", is_flag=True, help="Revoke the trust.")
@click.option("--user", "only_user", is_flag=True, help="Only your Claude Code settings for all projects.")
@click.pass_obj
def command(options: Options, yes: bool, should_revoke: bool, only_user: bool) -> None:
    """Show what this project wants to run or allow, and agree to it."""
    from pygent.config.folders import find_root, is_too_broad
    from pygent.config.grants import Grants
    from pygent.config.trust import Trust, revoke
    from pygent.config.trust_questions import project_question, user_question

    directory = options.flags.get("directory") or Path.cwd()
    root = find_root(directory)
    if not only_user and (not directory.is_dir() or is_too_broad(root)):
        raise UsageError(f"{directory} is not a project's folder, so it cannot be trusted. Go to one, or use -C.")
    if should_revoke and only_user:
        Grants.of_user(root).revoke()
        click.echo("The allow rules and hooks in your Claude Code settings are no longer used.")
        return
    if should_revoke:
        revoke(root)
        Grants.of_project(root, root).revoke()
        click.echo("This project is no longer trusted.")
        return
    other_agents = True
    with suppress(UsageError):  # Trust must be open to review even when the settings cannot be loaded.
        other_agents = options.settings().other_agents.enabled
    questions = [user_question(root)] if other_agents else []
    if not only_user:
        trust = Trust(root)
        if trust.config:
            trust.config.check(expanded=False)
        questions.insert(0, project_question(trust, directory.resolve(), other_agents=other_agents))
        if not questions[0]:
            click.echo(f"{trust.describe()}\nIt is trusted already. `pygent trust --revoke` reverses that.")
    elif not any(questions):
        click.echo("Your Claude Code settings ask for nothing new.")
    for question in filter(None, questions):
        click.echo(question.detail)
        if not (yes or sys.stdin.isatty()):
            again = "pygent trust --yes" + (" --user" if only_user else "")
            raise UsageError(f"There is no terminal to ask in. To agree to the above, run: {again}")
        if yes or click.confirm(question.title):
            question.agree()
            click.echo("Trusted.")
