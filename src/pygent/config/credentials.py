"""Provider keys that the user entered in the app, in a file that only they can read."""

import os
import tempfile
from pathlib import Path

from pygent.config.folders import config_folder
from pygent.config.reading import parse_toml, read_text
from pygent.errors import UsageError

VERSION = 1


def credentials_file() -> Path:
    """Where the keys are kept."""
    return config_folder() / "credentials.toml"


def stored_keys() -> dict[str, str]:
    """The stored keys, by the name of the variable that each stands in for."""
    path = credentials_file()
    if not path.is_file():
        return {}
    stored = parse_toml(read_text(path), str(path))
    if stored.get("version") != VERSION or not isinstance(stored.get("keys"), dict):
        raise UsageError(f"{path}: not a format that this pygent reads. Upgrade pygent, or move the file away.")
    return {name: str(key) for name, key in stored["keys"].items()}


def store_key(variable: str, key: str) -> None:
    """Keep a key for later runs."""
    import tomli_w

    text = tomli_w.dumps({"version": VERSION, "keys": stored_keys() | {variable: key}})
    path = credentials_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)  # Private from its first byte.
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(draft, path)
