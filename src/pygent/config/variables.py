"""Fills in `${NAME}` in the values of config files."""

import re
from collections.abc import Callable, Mapping
from typing import Any

_REFERENCE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


def expand_variables(text: str, variables: Mapping[str, str], *, defaults: bool) -> str:
    """Replace each `${NAME}`, in one pass, so that nothing in a variable's value is expanded again.

    Args:
        text: A value from a file.
        variables: The environment variables.
        defaults: Whether to replace `${NAME:-default}` too. Otherwise it is left for a shell.

    Raises:
        KeyError: A variable is not set. The error's argument is its name.
    """

    def lookup(reference: re.Match[str]) -> str:
        if reference["default"] is None:
            return variables[reference["name"]]
        return variables.get(reference["name"], reference["default"]) if defaults else reference[0]

    return _REFERENCE.sub(lookup, text)


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """Return a JSON value with a function applied to each string in it. Keys stay as they are."""
    match value:
        case str():
            return change(value)
        case list():
            return [map_strings(change, item) for item in value]
        case dict():
            return {key: map_strings(change, item) for key, item in value.items()}
    return value
