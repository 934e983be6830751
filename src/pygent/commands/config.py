"""`pygent config`."""

import json
import re
from contextlib import closing

import click

from pygent.commands._options import Options

_SECRET_KEY = re.compile(r"\.(api_key$|env\.|headers\.)")
_URL_SECRET = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=key=)[^&\s\"]+|(?<=token=)[^&\s\"]+")
_FLAG_SECRET = re.compile(r'(?i)(--[\w-]*(?:key|token|secret|password)(?:=|", "| ))[^"\s]+')


@click.group("config", invoke_without_command=True)
@click.pass_context
def command(ctx: click.Context) -> None:
    """Show each setting and where it came from. API keys are redacted."""
    if ctx.invoked_subcommand:
        return
    from pygent.config.layers import flatten
    from pygent.config.project import project_facts
    from pygent.config.secrets import redact
    from pygent.messages import printable

    options: Options = ctx.obj
    settings = options.settings()
    for notice in settings.provenance.notices:
        click.echo(notice, err=True)
    values = settings.model_dump(mode="json") | {"project": project_facts(settings).model_dump()}
    for key, value in flatten(values):
        fallback = "detected" if key.startswith("project.") and value else "default"
        line = printable(redact(f"{key} = {_shown(key, value)}", settings))
        click.echo(f"{line:<60}  # {settings.provenance.origins.get(key, fallback)}")


def _shown(key: str, value: object) -> str:
    if value is None:
        return "(not set)"
    if _SECRET_KEY.search(key):
        return "********"
    return _FLAG_SECRET.sub(r"\1********", _URL_SECRET.sub("********", json.dumps(value, ensure_ascii=False)))


@command.command("explain")
@click.argument("line", metavar="COMMAND")
@click.option("--mode", metavar="MODE", help="Check it in this permission mode.")
@click.pass_obj
def explain(options: Options, line: str, mode: str | None) -> None:
    """Show whether a shell command would be allowed, and which rule decides. Nothing is run."""
    from pygent.core.permissions.gate import Gate
    from pygent.core.permissions.policy import Allow, Ask
    from pygent.messages import ToolRisk, printable
    from pygent.tools.effects import Assessment, Effect

    settings = Options(options.flags | ({"permissions__mode": mode} if mode else {})).settings()
    for notice in settings.provenance.notices:
        click.echo(notice, err=True)
    with closing(Gate(settings, None)) as gate:
        assessment = Assessment(ToolRisk.HIGH, (Effect("shell", line),), sandboxable=True, may_only_read=True)
        verdict, confined = gate.verdict("shell", assessment)
    outcome = "allow" if isinstance(verdict, Allow) else "ask" if isinstance(verdict, Ask) else "deny"
    lines = [f"{outcome}: {verdict.reason}.", f"mode: {gate.mode}"]
    sides = ("ask", "deny") if outcome == "ask" else (outcome,)  # A deny rule that might match asks.
    lines += [
        f"rule: {entry}" for entry in gate.rule_store.entries if entry.rule in verdict.rules and entry.outcome in sides
    ]
    if confined and outcome != "deny":
        lines.append("It would run in the sandbox.")
    if isinstance(verdict, Ask) and verdict.suggested_rules:
        lines.append(f"To let it run, allow: {', '.join(verdict.suggested_rules)}")
    click.echo(printable("\n".join(lines)))
