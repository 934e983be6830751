"""Writes docs/reference.md from the code."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_origin

import click
from pydantic import BaseModel

from pygent import Agent, Settings
from pygent.cli import main
from pygent.config.layers import model_in
from pygent.config.loader import VARIABLES
from pygent.testing import ScriptedProvider
from pygent.tui.commands import table

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
Row = tuple[str, ...]


def reference() -> str:
    """The whole page."""
    context = click.Context(main, info_name="pygent")
    variables = ((f"`{name}`", f"`{'.'.join(key)}`") for name, key in VARIABLES.items())
    slash = ((f"`/{row.name} {row.arguments}".strip() + "`", row.summary) for row in table().values())
    sections = [
        "# Reference\n\nGenerated from the code by `uv run python scripts/reference.py`.",
        _table("Flags", ("Flag", "Meaning"), _flags(context)),
        _table("Commands", ("Command", "Meaning"), _commands(context)),
        _table("Config keys", ("Key", "Default", "Meaning"), _keys(Settings, "")),
        _table("Variables", ("Variable", "Sets"), variables),
        _table("Tools", ("Tool", "Usual risk", "Loaded", "What the model is told"), _tools()),
        _table("Slash commands", ("Command", "Meaning"), slash),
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


def _tools() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings()
        settings.provenance.root = Path(folder)
        for tool in sorted(Agent(settings, provider=ScriptedProvider()).parts.tools, key=lambda tool: tool.name):
            if tool.source == "built-in":
                function = tool.spec["function"]
                schema = function["parameters"]
                names = (name + "?" * (name not in schema.get("required", ())) for name in schema["properties"])
                loaded = "on demand" if tool.deferred else "always"
                yield f"`{tool.name}({', '.join(names)})`", tool.risk.name, loaded, function["description"]


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
