"""One source of settings, and errors that point into it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ValidationError

from pygent.config.formats import parse_config
from pygent.config.reading import read_text
from pygent.config.rules import READ_ONLY_COMMANDS, Rule
from pygent.config.settings import Settings
from pygent.errors import UsageError, did_you_mean
from pygent.messages import Json, printable

KeyPath = Sequence[str | int]


@dataclass
class Layer:
    """Values from one file, variable or command line. `text` is the file's, for finding lines."""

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
            def lookup(found: re.Match[str]) -> str:
                if found[1] not in variables:
                    raise self.error(path, f"the variable {found[1]} is not set. Set it, or remove {found[0]}.")
                return variables[found[1]]

            if isinstance(value, dict):
                return {key: visit(item, [*path, key]) for key, item in value.items()}
            if isinstance(value, list):
                return [visit(item, path) for item in value]
            return re.sub(r"\$\{(\w+)\}", lookup, value) if isinstance(value, str) else value

        return replace(self, values=visit(self.values, []))

    def check(self, *, expanded: bool = True) -> None:
        """Raise a `UsageError` for the first wrong key, value or rule. Unless `expanded`, a `${VAR}` fits anywhere."""
        try:
            permissions = Settings.model_validate(self.values).permissions
        except ValidationError as error:
            for wrong in error.errors():
                *parents, key = path = wrong["loc"]
                if wrong["type"] == "extra_forbidden":
                    problem = f'unknown key "{key}".{_suggest(str(key), parents)}'
                elif path == ("version",):
                    problem = "this config format is not one that this pygent reads. Upgrade pygent."
                elif not expanded and isinstance(wrong["input"], str) and "${" in wrong["input"]:
                    continue
                else:
                    problem = f"{'.'.join(map(str, path))}: {wrong['msg'].removeprefix('Value error, ').rstrip('.')}."
                raise self.error(path, problem) from None
            return
        for name in ("allow", "ask", "deny"):
            for text in getattr(permissions, name):
                try:
                    if Rule.parse(text).kind == READ_ONLY_COMMANDS and name != "allow":
                        raise UsageError(f'"{text}" can only be allowed. Name the commands, as in shell(cat *).')
                except UsageError as error:
                    raise self.error(["permissions", name], str(error), text) from None

    def error(self, path: KeyPath, problem: str, value: str = "") -> UsageError:
        """An error that names this source and, in a file, the line of a key, or of a value after it."""
        lines, line = self.text.split("\n"), None
        keys = [re.escape(part) for part in path if isinstance(part, str)]
        patterns = [rf"""^(?:[^#]*[\s\[{{,.])?["']?{key}["']?\s*[=:\].]""" for key in keys]
        for pattern in [*patterns, re.escape(value)] if value else patterns:
            line = next((n for n in range(line or 0, len(lines)) if re.search(pattern, lines[n])), line)
        return UsageError(printable(f"{self.name}{'' if line is None else f', line {line + 1}'}: {problem}"))


def flatten(values: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in nested tables, with its dotted key."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _suggest(key: str, parents: KeyPath) -> str:
    """Name the table that a key belongs in, or else the nearest key of the table that it is in."""
    for name, section in Settings.model_fields.items():
        if (home := model_in(section.annotation)) and key in home.model_fields:
            return f" It belongs under [{name}]."
    model: type[BaseModel] = Settings
    for parent in parents:
        if parent in model.model_fields:
            model = model_in(model.model_fields[str(parent)].annotation) or model
    return did_you_mean(key, model.model_fields)


def model_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field's type holds, if any."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)
