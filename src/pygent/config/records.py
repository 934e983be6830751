"""Small versioned JSON files in a project's part of the state folder."""

import json
from pathlib import Path

from pygent.config.folders import project_state
from pygent.config.private import atomic_write
from pygent.errors import UsageError
from pygent.messages import Json

VERSION = 1


def read_record(root: Path, name: str) -> Json:
    """Read a stored record. A missing one is empty.

    Raises:
        UsageError: The file is damaged, or from a newer pygent.
    """
    try:
        path = project_state(root) / name
        data = path.read_bytes()
    except OSError:  # This includes a state folder that cannot be created, as in a read-only home.
        return {}
    try:
        record = json.loads(data)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise UsageError(f"{path}: damaged. Delete it, and pygent will ask again for what it held.")
    if record.get("version") != VERSION:
        raise UsageError(f"{path}: not a format that this pygent reads. Upgrade pygent, or move the file away.")
    return record


def write_record(root: Path, name: str, values: Json) -> None:
    """Store a record."""
    record = {"version": VERSION, "project": str(root)} | values
    atomic_write(project_state(root) / name, json.dumps(record, indent=2).encode())
