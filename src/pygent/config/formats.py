"""Parses config files. TOML, YAML and JSON are equivalent."""

import json
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from pygent.config.reading import advice, parse_toml
from pygent.errors import UsageError
from pygent.messages import Json

NAMES = ("config.toml", "config.yaml", "config.yml", "config.json")
MAX_VALUES = 50_000  # A few lines of YAML aliases can expand to billions of values.
_STRING = r'("(?:[^"\\\n]++|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def find_config(folder: Path) -> Path | None:
    """A folder's config file, or a `UsageError` if it has several."""
    found = [folder / name for name in NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}. Merge them into one.")
    return found[0] if found else None


def parse_config(text: str, name: str) -> Json:
    """Parse a config file in the format of its extension, which is TOML by default.

    Raises:
        UsageError: The file is invalid. The message has the file's name and the line.
    """
    parser = {".yaml": _config_yaml, ".yml": _config_yaml, ".json": parse_json}.get(
        Path(name).suffix.lower(), parse_toml
    )
    seen = count()

    def plain(value: Any) -> Any:
        if next(seen) > MAX_VALUES:
            raise UsageError(f"{name}: more than {MAX_VALUES:,} values. Shorten it.")
        if isinstance(value, dict):  # TOML has no null, so a key without a value is a key that is not set.
            return {str(key): plain(item) for key, item in value.items() if item is not None}
        return [plain(item) for item in value] if isinstance(value, list) else value

    try:
        values = plain(parser(text, name)) if text.strip() else None
    except RecursionError:
        raise UsageError(f"{name}: nested too deeply. Flatten it.") from None
    except ValueError as error:
        raise UsageError(f"{name}: a value cannot be read: {error}.") from None
    if not isinstance(values, dict | None):
        raise UsageError(f"{name}, line 1: expected sections such as llm and permissions, each with its keys.")
    return values or {}


def parse_shared_json(text: str, name: str) -> Json:
    """Parse a JSON object that other programs read too. As for them, comments and trailing commas are allowed.

    Raises:
        UsageError: The file is invalid. The message has the file's name and the line.
    """
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    values = parse_json(text, name, allow_repeats=True) if text.strip() else {}
    if not isinstance(values, dict):
        raise UsageError(f"{name}, line 1: expected an object, in braces.")
    return values


def parse_json(text: str, name: str, *, allow_repeats: bool = False) -> Any:
    """Parse JSON, or raise a `UsageError` with the file's name and the line."""

    def table(pairs: list[tuple[str, Any]]) -> Json:
        _refuse_repeats(name, ((key, None) for key, _ in pairs))
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=None if allow_repeats else table)
    except json.JSONDecodeError as error:
        fix = advice(text, error.lineno, "quotes and commas")
        raise UsageError(f"{name}, line {error.lineno}: {error.msg}. {fix}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{name}: nested too deeply, or a number is too long. Simplify it.") from None


def _config_yaml(text: str, name: str) -> Any:
    return load_yaml(text, name, allow_aliases=True)  # `parse_config` limits what they expand to.


def load_yaml(text: str, name: str, *, allow_aliases: bool = False, as_text: bool = False) -> Any:
    """Parse YAML safely. Aliases are refused by default, because a few lines of them can expand to gigabytes.

    With `as_text`, a value such as `1.10` or `no` stays a string.

    Raises:
        UsageError: The YAML is invalid. The message starts with `name`, and has the line.
    """
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _refuse_repeats(name, ((str(key.value), key.start_mark.line + 1) for key, _ in node.value))
            return super().construct_mapping(node, deep)

    # As in YAML 1.2, `off`, `no` and dates are plain words.
    booleans = {"true": True, "false": False}
    Loader.add_constructor("tag:yaml.org,2002:bool", lambda _, node: booleans.get(node.value.lower(), node.value))
    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    if as_text:
        Loader.yaml_implicit_resolvers = {}
    try:
        if not allow_aliases and any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise UsageError(f"{name}: it uses a YAML alias. Write the value out.")
        return yaml.load(text, Loader)
    except RecursionError:
        raise UsageError(f"{name}: nested too deeply. Flatten it.") from None
    except ValueError as error:
        raise UsageError(f"{name}: a value cannot be read: {error}.") from None
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(text.splitlines()))
        fix = advice(text, line, "indentation and quotes")
        raise UsageError(f"{name}, line {line}: {error.problem}. {fix}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(f"{name}, line {line}: {error.reason}. Remove that character.") from None


def _refuse_repeats(name: str, keys: Iterable[tuple[str, int | None]]) -> None:
    """Reject duplicate keys. Otherwise a table's second `deny` would silently replace the first."""
    seen = set()
    for key, line in keys:
        if key in seen:
            raise UsageError(f'{name}{f", line {line}" if line else ""}: "{key}" is given twice. Merge the two.')
        seen.add(key)
