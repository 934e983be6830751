"""One source of settings, and errors that point into it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ValidationError

from pygent.config.reading import parse_toml, read_text
from pygent.config.settings import Settings
from pygent.errors import UsageError, did_you_mean
from pygent.messages import Json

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
        return cls(name, parse_toml(text, name), text)

    def expand(self, variables: Mapping[str, str]) -> None:
        """Replace each `${VAR}` in the strings."""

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

        self.values = visit(self.values, [])

    def check(self) -> None:
        """Raise a `UsageError` for the first wrong key or value."""
        try:
            Settings.model_validate(self.values)
        except ValidationError as error:
            first = error.errors()[0]
            *parents, key = path = first["loc"]
            if first["type"] == "extra_forbidden":
                problem = f'unknown key "{key}".{_suggest(str(key), parents)}'
            elif path == ("version",):
                problem = "this config format is not one that this pygent reads. Upgrade pygent."
            else:
                problem = f"{'.'.join(map(str, path))}: {first['msg'].removeprefix('Value error, ').rstrip('.')}."
            raise self.error(path, problem) from None

    def error(self, path: KeyPath, problem: str) -> UsageError:
        """An error that names this source and, in a file, the line of a key."""
        lines, line = self.text.split("\n"), None
        for key in (part for part in path if isinstance(part, str)):
            named = re.compile(rf"""^(?:[^#]*[\s\[{{,.])?["']?{re.escape(key)}["']?\s*[=:\].]""")
            line = next((n for n in range(line or 0, len(lines)) if named.match(lines[n])), line)
        return UsageError(f"{self.name}{'' if line is None else f', line {line + 1}'}: {problem}")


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
        if (home := _model_in(section.annotation)) and key in home.model_fields:
            return f" It belongs under [{name}]."
    model: type[BaseModel] = Settings
    for parent in parents:
        if parent in model.model_fields:
            model = _model_in(model.model_fields[str(parent)].annotation) or model
    return did_you_mean(key, model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
