"""One source of settings, with errors that give the line number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pygent.config.formats import parse_config
from pygent.config.reading import read_text
from pygent.config.rules import READ_ONLY_COMMANDS, Rule
from pygent.config.settings import Settings
from pygent.config.variables import expand_variables
from pygent.errors import UsageError, did_you_mean
from pygent.messages import Json, printable

KeyPath = Sequence[str | int]
LISTS_OF_COMMANDS = ("hooks", "snapshots")

# The line of a key, and the first line of a table in a list, in TOML, YAML or JSON.
_KEY = r"""^(?:[^#]*[\s\[{,.])?["']?%s["']?\s*[=:\].]"""
_ITEM = r"^\s*(\[\[|- |\{)"


@dataclass
class Layer:
    """Values from one file, environment variable or command line. `text` is the file's text, for line numbers."""

    name: str
    values: Json
    text: str = ""

    @classmethod
    def read(cls, path: Path, name: str) -> Self:
        """Read a config file."""
        text = read_text(path)
        return cls(name, parse_config(text, name), text)

    def expand(self, variables: Mapping[str, str]) -> Self:
        """This layer with each `${VAR}` in its strings replaced."""

        def visit(value: Any, path: KeyPath) -> Any:
            if path[:1] in (["llm"], ["providers"]) and (
                meant := re.fullmatch(r"\$(\w+)|\$\{(\w+):?-.*\}", str(value))
            ):
                raise self.error(path, f"{value} is not expanded. Write ${{{meant[1] or meant[2]}}}.")
            if isinstance(value, dict):
                return {key: visit(item, [*path, key]) for key, item in value.items()}
            if isinstance(value, list):
                return [visit(item, [*path, n]) for n, item in enumerate(value)]
            if not isinstance(value, str):
                return value
            try:
                return expand_variables(value, variables, defaults=path[0] == "mcp" and "args" not in path[3:4])
            except KeyError as error:
                name = error.args[0]
                fix = (
                    f"write ${name} to leave it to the shell" if path[0] in LISTS_OF_COMMANDS else f"remove ${{{name}}}"
                )
                raise self.error(path, f"the environment variable {name} is not set. Set it, or {fix}.") from None

        return replace(self, values=visit(self.values, []))

    def check(self, *, expanded: bool = True) -> None:
        """Raise a `UsageError` for the first invalid key, value or rule.

        If `expanded` is false, a `${VAR}` is accepted for any type of value.
        """
        try:
            permissions = Settings.model_validate(self.values).permissions
        except ValidationError as error:
            # A misspelt key also causes a "missing key" error. Report the spelling first, since it is the cause.
            for wrong in sorted(error.errors(), key=lambda wrong: wrong["type"] == "missing"):
                if expanded or wrong["type"] == "extra_forbidden" or not _has_variable(wrong["input"]):
                    raise self.error(wrong["loc"], _problem(wrong)) from None
            return
        for name in ("allow", "ask", "deny"):
            for text in getattr(permissions, name):
                try:
                    if Rule.parse(text).kind == READ_ONLY_COMMANDS and name != "allow":
                        raise UsageError(f'"{text}" can only be allowed. Name the commands, as in shell(cat *).')
                except UsageError as error:
                    raise self.error(["permissions", name], str(error), text) from None

    def error(self, path: KeyPath, problem: str, value: str = "") -> UsageError:
        """Build an error that names this source and, for a file, the line of the key or of a value under it."""
        lines = self.text.split("\n")
        line = None
        steps = [(_ITEM, part) if isinstance(part, int) else (_KEY % re.escape(part), 0) for part in path[:-1]]
        steps += [(_KEY % re.escape(key), 0) for key in path[-1:] if isinstance(key, str)]
        steps += [(re.escape(value), 0)] if value else []
        for pattern, skipped in steps:
            matches = (n for n in range(line or 0, len(lines)) if re.search(pattern, lines[n]))
            line = next(islice(matches, skipped, None), line)
        return UsageError(printable(f"{self.name}{'' if line is None else f', line {line + 1}'}: {problem}"))


def flatten(values: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in nested tables, with its dotted key."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _has_variable(value: object) -> bool:
    return isinstance(value, str) and "${" in value


def _problem(wrong: ErrorDetails) -> str:
    *parents, key = wrong["loc"]
    name = ".".join(part for part in wrong["loc"] if isinstance(part, str))
    match wrong["type"]:
        case "extra_forbidden":
            return f'unknown key "{key}".{_suggest(str(key), parents)}'
        case _ if name == "version":
            return "this config format is not one that this pygent reads. Upgrade pygent."
        case "missing":
            return f'{parents[0]} needs "{key}". Add it.'
        case "list_type":
            return f"{name} must be a list, as in " + (f"[[{key}]]." if key in LISTS_OF_COMMANDS else '["one", "two"].')
        case "model_type" | "dict_type":
            return f"{name} must be a section with keys of its own, as under [{name}]."
        case _:
            return f"{name}: {wrong['msg'].removeprefix('Value error, ').rstrip('.')}."


def _suggest(key: str, parents: KeyPath) -> str:
    """Name the table that a key belongs in, or else the nearest key of the table that it is in."""
    for name, section in Settings.model_fields.items():
        if len(parents) <= 1 and key in getattr(section.annotation, "model_fields", ()):
            return f" It belongs under [{name}]."
    model: type[BaseModel] = Settings
    for parent in parents:
        if parent in model.model_fields:
            model = model_in(model.model_fields[str(parent)].annotation) or model
    return did_you_mean(key, model.model_fields)


def model_in(annotation: Any) -> type[BaseModel] | None:
    """The settings section inside a field's type annotation, if any."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)
