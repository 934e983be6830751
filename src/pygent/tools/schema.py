"""Turns a function's type hints and docstring into a JSON schema and a validator."""

import inspect
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from pygent.errors import ToolError
from pygent.messages import Json
from pygent.tools.context import ToolContext
from pygent.tools.effects import Touches


class Signature:
    """A function's parameters, as a JSON schema and a validator.

    Attributes:
        summary: The docstring's text before its sections.
        schema: The JSON schema of the arguments.
        returns: The return annotation.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        inner = function.func if isinstance(function, partial) else function
        summary, described = _read_docstring(inspect.getdoc(_documented(inner)) or "")
        self._hints = hints = get_type_hints(inner, include_extras=True)
        self._parameters = inspect.signature(function).parameters
        self.summary = " ".join(summary.split())
        self.returns = hints.get("return")
        self._contexts = [name for name in self._parameters if hints.get(name) in (ToolContext, ToolContext | None)]
        # An alias lets a parameter be called `json`, `schema` or `copy`, names that pydantic reserves.
        fields: dict[str, Any] = {
            f"p_{name}": _field(parameter, hints.get(name, Any), described.get(name))
            for name, parameter in self._parameters.items()
            if name not in self._contexts and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        self._model: type[BaseModel] = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        self.schema: Json = _slim(self._model.model_json_schema())
        del self.schema["additionalProperties"]

    def validate(self, arguments: Json) -> Json:
        """Return the arguments converted to the function's types, with defaults filled in.

        Raises:
            ToolError: The arguments are invalid. The message says why.
        """
        # Models often write null for an optional argument that they mean to leave out.
        optional = self.schema["properties"].keys() - self.schema.get("required", [])
        meant = {name: self._meant(name, value) for name, value in arguments.items()}
        given = {name: value for name, value in meant.items() if value is not None or name not in optional}
        try:
            return {name.removeprefix("p_"): value for name, value in self._check(given)}
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            takes = ", ".join(self.schema["properties"]) or "no arguments"
            raise ToolError(f"Invalid arguments: {problems}. This tool takes: {takes}.") from None

    def touched(self, arguments: Json) -> Iterator[tuple[Touches, str]]:
        """Yield each validated value that is marked as a path, including inside lists, models and dataclasses."""
        for name, value in arguments.items():
            yield from _touched(_marks(self._hints.get(name)), value)

    def bind(self, arguments: Json, context: ToolContext) -> tuple[list[Any], Json]:
        """Return the positional and keyword arguments with which to call the function."""
        named = arguments | dict.fromkeys(self._contexts, context)
        return [named.pop(name) for name, p in self._parameters.items() if p.kind is p.POSITIONAL_ONLY], named

    def _check(self, given: Json) -> BaseModel:
        try:
            return self._model.model_validate(given)
        except ValidationError:  # A strict model accepts a date or a tuple only from JSON text.
            return self._model.model_validate_json(json.dumps(given))

    def _meant(self, name: str, value: Any) -> Any:
        """Fix two mistakes of small models: wrapping a value in its schema, and sending a list or object as text."""
        wanted = self.schema["properties"].get(name, {})
        wanted = self.schema.get("$defs", {}).get(wanted.get("$ref", "").rpartition("/")[2], wanted)
        kind = wanted.get("type")
        echoed = isinstance(value, dict) and value.keys() - {"type", "description"} == {"value"}
        if echoed and kind not in (None, "object"):
            value = value["value"]
        if isinstance(value, str) and kind in ("array", "object"):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return value


def _read_docstring(text: str) -> tuple[str, dict[str, str | None]]:
    """Return the text before the sections, and each parameter's description."""
    if not re.search(r":$|^\s*(:|@|---)", text, re.MULTILINE):  # It has no sections, and the parser is slow to load.
        return text, {}
    from docstring_parser import parse

    docstring = parse(text)
    return docstring.description or "", {parameter.arg_name: parameter.description for parameter in docstring.params}


def _field(parameter: inspect.Parameter, hint: Any, description: str | None) -> tuple[Any, Any]:
    extra: Json = {"description": " ".join(description.split())} if description else {}
    if isinstance(parameter.default, FieldInfo):  # As in `count: int = Field(3, gt=0)`.
        hint = Annotated[hint, parameter.default]
    elif parameter.default is not parameter.empty:
        extra["default"] = parameter.default
    return hint, Field(alias=parameter.name, **extra)


def _marks(*hints: Any) -> list[Touches]:
    return [mark for hint in hints for mark in ([hint] if isinstance(hint, Touches) else _marks(*get_args(hint)))]


def _touched(marks: list[Touches], value: Any) -> Iterator[tuple[Touches, str]]:
    match value:
        case str():
            yield from ((mark, value) for mark in marks)
        case list() | tuple() | set():
            for item in value:
                yield from _touched(marks, item)
        case dict():
            yield from _touched(marks, list(value.values()))
        case BaseModel():
            for name, field in type(value).model_fields.items():
                yield from _touched(_marks(field.annotation, *field.metadata), getattr(value, name))
        case _ if is_dataclass(value):
            for name, hint in get_type_hints(type(value), include_extras=True).items():
                yield from _touched(_marks(hint), getattr(value, name, None))


def _documented(function: Callable[..., Any]) -> object:
    """Return the object that has the docstring: for a `__call__` without one, its instance."""
    if inspect.ismethod(function) and function.__name__ == "__call__" and not function.__doc__:
        return function.__self__
    return function


def _slim(schema: Json) -> Json:
    """Remove what costs tokens and tells the model nothing: titles, empty defaults and "or null"."""
    slim = {key: value for key, value in schema.items() if key != "title"}
    if "default" in slim and (slim["default"] is None or slim["default"] is False):
        del slim["default"]
        if len(kinds := [kind for kind in slim.get("anyOf", []) if kind != {"type": "null"}]) == 1:
            del slim["anyOf"]
            slim |= kinds[0]
    for key in ("properties", "$defs"):
        if key in slim:
            slim[key] = {name: _slim(part) for name, part in slim[key].items()}
    return slim
