"""The system prompt and the tools that a session was run with, so that a resume sends the same ones.

A session file can come from a repository or an import, and must not be able to set the system prompt. So a record
counts only if its digest is also in the state folder, where it is written when the record is made.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pygent.config.folders import project_state
from pygent.config.private import append_line, open_private
from pygent.messages import Json
from pygent.session.models import Session

RECORD = "prompt"
VERSION = 1


@dataclass
class StoredPrompt:
    """The system prompt and tools that a session has recorded.

    Attributes:
        system: The session's system prompt, or None if it has none yet.
        instructions: The latest version of it. The model was told about the difference in a message.
        tools: The loaded tools in order, each with its `spec` and its `source`.
        model: The model that the user chose for the session, or None for the configured one.
    """

    system: str | None = None
    instructions: str | None = None
    tools: list[Json] = field(default_factory=list)
    model: str | None = None


def read_prompt(session: Session, root: Path) -> StoredPrompt:
    """What this user's pygent recorded on the session's current branch."""
    stored = StoredPrompt()
    own_digests = []
    with suppress(OSError):
        own_digests = _digest_file(root, session.id).read_text(errors="replace").split()
    for entry in session.branch:
        if entry.type == RECORD and entry.data.get("version") == VERSION and _digest(entry.data) in own_digests:
            stored.instructions = entry.data.get("text", stored.instructions)
            if stored.system is None:
                stored.system = entry.data.get("system", stored.instructions)
            stored.tools += entry.data.get("tools", [])
            stored.model = entry.data.get("model", stored.model)
    return stored


def record_prompt(session: Session, root: Path, **values: object) -> None:
    """Record a `text` of the instructions, the whole `system` prompt, newly loaded `tools`, or the `model`."""
    data = {"version": VERSION, **values}
    session.record(RECORD, data)
    with suppress(OSError):  # Without the digest, a resume builds the prompt again.
        path = _digest_file(root, session.id)
        path.parent.mkdir(exist_ok=True)
        with open_private(path) as file:
            append_line(file, _digest(data).encode())


def forget_prompt(root: Path, session_id: str) -> None:
    """Delete the digests of a deleted session's records."""
    _digest_file(root, session_id).unlink(missing_ok=True)


def _digest_file(root: Path, session_id: str) -> Path:
    return project_state(root) / "prompts" / session_id


def _digest(data: Json) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
