"""The undo journal, in JSON Lines: what each call changed, and what was undone or redone."""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from pygent.config.private import atomic_write, open_private
from pygent.messages import Json
from pygent.session.models import Session, new_id
from pygent.workspace.undo.states import Change, State, dump_state, load_state


@dataclass
class CallRecord:
    """One tool call's changes.

    Attributes:
        turn: Shared by the calls of one turn.
        title: The user's first words in that turn.
        session: The session's id.
        entry: The session's newest entry when the call ran, which places it among the checkpoints.
        texts: The words for each of its git changes.
        is_command: Whether its changes were found by a scan, which cannot tell who made them.
        overlapped: Whether another pygent's command ran at the same time.
        crashed: Pygent died in the call, so the changes were found later and may be the user's.
    """

    turn: str
    title: str
    session: str
    entry: str
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    changes: list[Change] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    is_command: bool = False
    overlapped: bool = False
    crashed: bool = False

    @classmethod
    def of(cls, turn: str, title: str, session: Session | None) -> "CallRecord":
        """Start the record of a call that runs now."""
        return cls(
            turn, title, session.id if session else "", session.branch[-1].id if session and session.branch else ""
        )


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
        retry: Those of `taken` that failed, and so are left for the next undo.
    """

    title: str
    redoes: str = ""
    taken: dict[str, list[str]] = field(default_factory=dict)
    entries: list[str] = field(default_factory=list)
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    changes: list[Change] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    retry: list[str] = field(default_factory=list)
    finished: bool = False


Record = CallRecord | UndoRecord

# The keys of the stored format. They never change, whatever the classes and their fields are called.
_CALL_KEYS = ("turn", "title", "session", "entry", "id", "time", "texts", "is_command", "overlapped", "crashed")
_RESTORATION_KEYS = ("title", "redoes", "taken", "entries", "id", "time", "kept", "retry", "finished")


class Journal:
    """One project's journal. Several processes may add to it at once.

    Attributes:
        damaged: How many lines the last `read` had to skip.
    """

    def __init__(self, path: Path, append: Callable[[BinaryIO, bytes], None]) -> None:
        self._path = path
        self._append = append
        self.damaged = 0

    def add(self, record: Record) -> None:
        """Store a record. It replaces any earlier record with the same id."""
        with open_private(self._path) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self._append(file, json.dumps(dump_record(record)).encode())
            os.fsync(file.fileno())

    def end(self) -> tuple[int, int]:
        """The place after the last record, for `since`."""
        with open_private(self._path) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            status = os.fstat(file.fileno())
        return status.st_ino, status.st_size

    def since(self, place: tuple[int, int], began: float) -> list[Record]:
        """The records that were added after a place. If pruning has rewritten the journal, those after a time."""
        if (end := self.end()) == place:
            return []
        records = self._records(b"", place[1] if end[0] == place[0] else 0)
        return list({one.id: one for one in records if end[0] == place[0] or one.time >= began}.values())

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

    def _records(self, start: bytes, offset: int = 0) -> Iterator[Record]:
        self.damaged = 0
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(offset)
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
    if fields.pop("head", None) and fields["changes"]:  # Version 1 noted only that HEAD had moved.
        fields["changes"].append(Change(".//HEAD", State("special", gap="head"), None))
    return CallRecord(**fields)
