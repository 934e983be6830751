"""API keys in files: those that the user entered, which only they can read, and those in a `.env`."""

import io
import os
from pathlib import Path

from pygent.config.folders import config_folder
from pygent.config.private import atomic_write
from pygent.config.reading import parse_toml, read_text
from pygent.errors import UsageError

VERSION = 1


def credentials_file() -> Path:
    """The path of the file that stores API keys."""
    return config_folder() / "credentials.toml"


def stored_keys() -> dict[str, str]:
    """The stored API keys, by environment variable name."""
    path = credentials_file()
    if not path.is_file():
        return {}
    stored = parse_toml(read_text(path), str(path))
    if stored.get("version") != VERSION or not isinstance(stored.get("keys"), dict):
        raise UsageError(f"{path}: not a format that this pygent reads. Upgrade pygent, or move the file away.")
    return {name: str(key) for name, key in stored["keys"].items()}


def read_dotenv(path: Path, notices: list[str]) -> dict[str, str]:
    """The variables of a `.env` file, if there is one. A line that cannot be read adds a notice."""
    if not path.is_file():  # A folder named `.env` is a virtual environment.
        return {}
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error:
            text = binding.original.string
            line = binding.original.line + text[: -len(text.lstrip())].count("\n")
            notices.append(f"{path}, line {line}: skipped, since it is not NAME=value.")
        elif binding.key and binding.original.string.partition("=")[2].lstrip().startswith("'"):
            values[binding.key] = binding.value or ""  # As in a shell, single quotes keep `${NAME}` as it is.
        elif binding.key:
            known = values | dict(os.environ)
            values[binding.key] = "".join(part.resolve(known) for part in parse_variables(binding.value or ""))
    return {name: value for name, value in values.items() if value}


def store_key(variable: str, key: str | None) -> None:
    """Store an API key for later runs, or delete it if `key` is None."""
    import tomli_w

    keys = {name: value for name, value in (stored_keys() | {variable: key}).items() if value}
    path = credentials_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic_write(path, tomli_w.dumps({"version": VERSION, "keys": keys}).encode())
