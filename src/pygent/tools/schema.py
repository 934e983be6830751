"""Turns a function's type hints and docstring into a JSON schema and a validator."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from docstring_parser import parse
from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from pygent.errors import ToolError
from pygent.messages import Json
from pygent.tools.context import ToolContext
from pygent.tools.effects import Touches


class Signature:
    """What a function takes.

    Attributes:
        summary: The docstring's text before its sections.
        schema: The JSON schema of the arguments.
        returns: The return annotation.
        context_parameter: The parameter that takes the `ToolContext`, which the model does not see.
        touches: The parameters that are marked as the target of an effect.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        inner = function.func if isinstance(function, partial) else function
        docstring = parse(inspect.getdoc(_documented(inner)) or "")
        described = {parameter.arg_name: parameter.description for parameter in docstring.params}
        hints = get_type_hints(inner, include_extras=True)
        self.summary = " ".join((docstring.description or "").split())
        self.returns = hints.get("return")
        self.context_parameter = next((name for name, hint in hints.items() if hint is ToolContext), None)
        self.touches = {
            name: mark
            for name, hint in hints.items()
            for choice in (hint, *(get_args(hint) if get_origin(hint) is Union else ()))
            for mark in getattr(choice, "__metadata__", ())
            if isinstance(mark, Touches)
        }

        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name != self.context_parameter and parameter.kind not in (
                parameter.VAR_POSITIONAL,
                parameter.VAR_KEYWORD,
            ):
                extra: Json = {"description": " ".join(text.split())} if (text := described.get(name)) else {}
                hint = hints.get(name, Any)
                if isinstance(parameter.default, FieldInfo):  # As in `count: int = Field(3, gt=0)`.
                    hint = Annotated[hint, parameter.default]
                elif parameter.default is not parameter.empty:
                    extra["default"] = parameter.default
                # Under an alias, a parameter can be called `json`, `schema` or `copy`, which pydantic keeps for itself.
                fields[f"p_{name}"] = (hint, Field(alias=name, **extra))
        self._model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        self.schema: Json = _slim(self._model.model_json_schema())
        del self.schema["additionalProperties"]

    def validate(self, arguments: Json) -> Json:
        """The arguments as the function's own types, defaults filled in.

        Raises:
            ToolError: They do not fit. The message says how.
        """
        # Models often write null for an optional argument that they mean to leave out.
        optional = self.schema["properties"].keys() - self.schema.get("required", [])
        meant = {name: self._meant(name, value) for name, value in arguments.items()}
        given = {name: value for name, value in meant.items() if value is not None or name not in optional}
        try:
            return {name.removeprefix("p_"): value for name, value in self._model.model_validate(given)}
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            takes = ", ".join(self.schema["properties"]) or "no arguments"
            raise ToolError(f"Invalid arguments: {problems}. This tool takes: {takes}.") from None

    def _meant(self, name: str, value: Any) -> Any:
        """Undo two slips of small models: echoing the schema around a value, and sending a list or object as text."""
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


def _documented(function: Callable[..., Any]) -> object:
    """What holds the docstring: for a `__call__` that has none, its object."""
    if inspect.ismethod(function) and function.__name__ == "__call__" and not function.__doc__:
        return function.__self__
    return function


def _slim(schema: Json) -> Json:
    """Drop what costs tokens in every request and tells the model nothing: titles, empty defaults, "or null"."""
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
