"""Writes docs/reference.md from the code."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_origin
from unittest.mock import patch

import click
from pydantic import BaseModel

from pygent import Agent, Settings
from pygent.cli import main
from pygent.config.layers import model_in
from pygent.config.loader import VARIABLES
from pygent.slash.table import APP_ONLY, commands
from pygent.testing import ScriptedProvider
from pygent.tui.commands import APP_COMMANDS

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
Row = tuple[str, ...]


def reference() -> str:
    """The whole page."""
    context = click.Context(main, info_name="pygent")
    variables = ((f"`{name}`", f"`{'.'.join(key)}`") for name, key in VARIABLES.items())
    agent = _bare_agent()
    slash = (
        (f"`{row.usage}`", "app" if row.name in APP_ONLY else "everywhere", row.summary)
        for row in commands(agent, [row for row in APP_COMMANDS if row.name in APP_ONLY]).values()
    )
    sections = [
        "# Reference\n\nGenerated from the code by `uv run python scripts/reference.py`.",
        _table("Flags", ("Flag", "Meaning"), _flags(context)),
        _table("Commands", ("Command", "Meaning"), _commands(context)),
        _table("Config keys", ("Key", "Default", "Meaning"), _keys(Settings, "")),
        _table("Environment variables", ("Variable", "Sets"), variables),
        _table("Tools", ("Tool", "Usual risk", "Loaded", "What the model is told"), _tools(agent)),
        _table("Slash commands", ("Command", "Works in", "Meaning"), slash),
    ]
    return "\n\n".join(sections) + "\n"


def _table(title: str, heading: Row, rows: Iterable[Row]) -> str:
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|").replace("\n", "<br>") for cell in row) + " |"
        for row in (heading, *rows)
    ]
    return "\n".join([f"## {title}\n", lines[0], "|---" * len(heading) + "|", *lines[1:]])


def _flags(context: click.Context) -> Iterator[Row]:
    for parameter in context.command.params:
        if record := isinstance(parameter, click.Option) and parameter.get_help_record(context):
            yield f"`{record[0]}`", record[1]


def _commands(parent: click.Context) -> Iterator[Row]:
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            command = group.get_command(parent, name)
            context = click.Context(command, parent, info_name=name)
            usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
            flags = "".join(f"<br>{flag} {meaning}" for flag, meaning in _flags(context))
            yield f"`{usage}`", " ".join((command.help or "").split("\n\n")[0].split()) + flags
            yield from _commands(context)


def _keys(model: type[BaseModel], prefix: str) -> Iterator[Row]:
    for name, field in model.model_fields.items():
        if section := model_in(field.annotation):
            repeated = {dict: ".NAME", list: "[]"}.get(get_origin(field.annotation), "")
            yield from _keys(section, f"{prefix}{name}{repeated}.")
        else:
            default = (
                "required" if field.is_required() else "" if field.default is None else f"`{json.dumps(field.default)}`"
            )
            yield f"`{prefix}{name}`", default, field.description or ""


def _bare_agent() -> Agent:
    """An agent with only what is built in: none of this user's or this project's files."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, HOME=folder, XDG_CONFIG_HOME=folder):
        settings = Settings()
        settings.provenance.root = Path(folder, "project")
        return Agent(settings, provider=ScriptedProvider())


def _tools(agent: Agent) -> Iterator[Row]:
    for tool in sorted(agent.parts.tools, key=lambda tool: tool.name):
        function = tool.spec["function"]
        schema = function["parameters"]
        names = (name if name in schema.get("required", ()) else f"{name}?" for name in schema["properties"])
        loaded = "on demand" if tool.deferred else "always"
        yield f"`{tool.name}({', '.join(names)})`", tool.risk.name, loaded, function["description"]


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
