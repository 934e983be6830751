"""The undo journal, in JSON Lines: what each call changed, and what was undone or redone."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pygent.config.private import append_line, atomic_write, open_private
from pygent.messages import Json
from pygent.session.models import new_id
from pygent.workspace.git_head import Head
from pygent.workspace.undo.states import Change, dump_state, load_state


@dataclass
class CallRecord:
    """One tool call's changes.

    Attributes:
        turn: Shared by the calls of one turn.
        title: The user's first words in that turn.
        session: The session's id.
        entry: The session's newest entry when the call ran, which places it among the checkpoints.
        head: Where git's HEAD was before, if the call moved it.
        crashed: Pygent died in the call, so the changes were found later and may be the user's.
    """

    turn: str
    title: str
    session: str
    entry: str
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    changes: list[Change] = field(default_factory=list)
    head: Head | None = None
    crashed: bool = False


@dataclass
class UndoRecord:
    """An undo, or the redo of one. It is written before any file is, and again once it is `finished`.

    Attributes:
        title: A description of what was undone.
        redoes: For a redo, the id of its undo.
        taken: For each call's id, the paths that the undo handled.
        entries: The `entry` of each of those calls.
        changes: Its own changes to files, including what it overwrote.
        kept: The paths that it left unchanged.
    """

    title: str
    redoes: str = ""
    taken: dict[str, list[str]] = field(default_factory=dict)
    entries: list[str] = field(default_factory=list)
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    changes: list[Change] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    finished: bool = False


Record = CallRecord | UndoRecord

# The keys of the stored format. They never change, whatever the classes and their fields are called.
_CALL_KEYS = ("turn", "title", "session", "entry", "id", "time", "head", "crashed")
_RESTORATION_KEYS = ("title", "redoes", "taken", "entries", "id", "time", "kept", "finished")


class Journal:
    """One project's journal. Several processes may add to it at once.

    Attributes:
        damaged: How many lines the last `read` had to skip.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.damaged = 0

    def add(self, record: Record) -> None:
        """Store a record. It replaces any earlier record with the same id."""
        with open_private(self._path) as file:
            append_line(file, json.dumps(dump_record(record)).encode())

    def read(self) -> list[Record]:
        """All records, oldest first."""
        return list({record.id: record for record in self._records(b"")}.values())

    def restorations(self) -> list[UndoRecord]:
        """Only the undos and redos, which is quicker."""
        records = self._records(b'{"type": "restoration"')
        return list({record.id: record for record in records if isinstance(record, UndoRecord)}.values())

    def rewrite(self, records: Iterable[Record]) -> None:
        """Keep only these records. Nobody else may be using the store."""
        atomic_write(self._path, "".join(f"{json.dumps(dump_record(record))}\n" for record in records).encode())

    def _records(self, start: bytes) -> Iterator[Record]:
        self.damaged = 0
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                if line.startswith(start) and not line.isspace():
                    try:
                        yield load_record(json.loads(line))
                    except (ValueError, TypeError, LookupError, AttributeError):
                        self.damaged += 1


def dump_record(record: Record) -> Json:
    """A record as JSON values."""
    kind, keys = ("call", _CALL_KEYS) if isinstance(record, CallRecord) else ("restoration", _RESTORATION_KEYS)
    changes = [[name, dump_state(before), dump_state(after)] for name, before, after in record.changes]
    return {"type": kind, **{key: getattr(record, key) for key in keys}, "changes": changes}


def load_record(stored: Json) -> Record:
    """The record that `dump_record` gave."""
    fields = {name: value for name, value in stored.items() if name != "type"}
    fields["changes"] = [Change(name, load_state(old), load_state(new)) for name, old, new in stored["changes"]]
    if stored["type"] == "restoration":
        return UndoRecord(**fields)
    fields["head"] = stored["head"] and Head(*stored["head"])
    return CallRecord(**fields)
