"""Memory across sessions: one SQLite file for the project and one for the user, with full-text search."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pygent.config.folders import project_state, state_folder
from pygent.config.reading import read_text
from pygent.errors import UsageError

if TYPE_CHECKING:
    import sqlite3

Scope = Literal["project", "user"]
VERSION = 1
PASSAGE = 1500  # Characters. A document is searched in passages, so that a hit is short.
DIGEST = 1200
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, title TEXT, text TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(text, entry UNINDEXED, tokenize = 'porter unicode61');
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Note:
    """A fact, a correction, a pattern or a document. Its id starts with `p` for the project's, `u` for the user's."""

    id: str
    kind: str
    title: str
    text: str

    @property
    def line(self) -> str:
        """The note as one line of a list."""
        return f"{self.id:<5} {self.kind:<10} {self.title or ' '.join(self.text[:100].split())}"


class MemoryStore:
    """The notes of one project and of its user. Both files are outside the repository."""

    def __init__(self, root: Path) -> None:
        self._files = {"p": project_state(root) / "memory.db", "u": state_folder() / "memory.db"}

    def add(self, text: str, kind: str = "fact", scope: Scope = "project", title: str = "") -> str:
        """Save a note and return its id. Duplicate text is saved once; a document replaces one with its title."""
        text = _checked(text)
        with self._open(scope[0]) as database:
            same = "SELECT id FROM entries WHERE text = ? OR (title = ? AND title != '')"
            found = database.execute(same, (text, title)).fetchone()
            insert = "INSERT INTO entries (kind, title) VALUES (?, ?)"
            number = found[0] if found else database.execute(insert, (kind, title)).lastrowid
            _write(database, number, text)
        return f"{scope[0]}{number}"

    def add_document(self, path: Path, scope: Scope = "project") -> str:
        """Save a copy of a text file, and return its id."""
        if "\0" in (text := read_text(path)):
            raise UsageError(f"{path} is not text. Convert it to text or Markdown first.")
        return self.add(text, "document", scope, _checked(str(path.resolve())))

    def notes(self) -> list[Note]:
        """Return all notes: the project's and then the user's, each newest first."""
        return [Note(*row) for row in self._rows("SELECT ? || id, kind, title, text FROM entries ORDER BY id DESC")]

    def get(self, note_id: str) -> Note:
        """Return one note, or raise `UsageError`."""
        if found := [note for note in self.notes() if note.id == note_id.lower()]:
            return found[0]
        raise UsageError(f'There is no memory "{note_id}". `pygent memory list` shows the ids.')

    def edit(self, note_id: str, text: str) -> None:
        """Replace a note's text."""
        note = self.get(note_id)
        with self._open(note.id[0]) as database:
            _write(database, int(note.id[1:]), _checked(text))

    def delete(self, note_id: str) -> None:
        """Delete a note."""
        note = self.get(note_id)
        with self._open(note.id[0]) as database:
            database.execute("DELETE FROM entries WHERE id = ?", (int(note.id[1:]),))
            database.execute("DELETE FROM passages WHERE entry = ?", (int(note.id[1:]),))

    def search(self, query: str, limit: int = 6) -> list[Note]:
        """Return the passages that best match a query, each as a note that holds only that passage."""
        select = "SELECT ? || id, kind, title, passages.text, rank FROM passages JOIN entries ON id = entry WHERE"
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))  # Quoted, so that none is an operator.
        if not words:
            return []
        rows = self._rows(f"{select} passages MATCH ? ORDER BY rank LIMIT ?", words, limit)
        # The tokenizer cannot split languages that have no spaces between words.
        rows = rows or self._rows(f"{select} instr(passages.text, ?) LIMIT ?", _checked(query), limit)
        return [Note(*row[:4]) for row in sorted(rows, key=lambda row: row[4] or 0)[:limit]]

    def digest(self) -> str:
        """Return a few lines for the system prompt, corrections first, or an empty string if there are no notes."""
        lines = []
        room = DIGEST
        for note in sorted(self.notes(), key=lambda note: (note.kind != "correction", note.kind == "document")):
            line = f"- Document: {Path(note.title).name}" if note.title else f"- {' '.join(note.text[:240].split())}"
            if (room := room - len(line)) < 0:
                break
            lines.append(line)
        return "\n".join(["# Remembered from earlier sessions (recall(query) finds more)", *lines]) if lines else ""

    def _rows(self, query: str, *values: object) -> list["sqlite3.Row"]:
        """Run a query on each file that exists. Its first parameter is the letter of that file's ids."""
        rows = []
        for letter in (letter for letter, path in self._files.items() if path.exists()):
            with self._open(letter) as database:
                rows += database.execute(query, (letter, *values)).fetchall()
        return rows

    @contextmanager
    def _open(self, letter: str) -> Iterator["sqlite3.Connection"]:
        import sqlite3

        path = self._files[letter]
        try:
            with closing(sqlite3.connect(path, timeout=10)) as database, database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > VERSION:
                    raise UsageError(f"{path} was written by a newer pygent. Upgrade to use that memory.")
                if not version:
                    database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise UsageError(
                f"The memory in {path} cannot be used: {error}. Move it away to start with an empty memory."
            ) from None


def _checked(text: str) -> str:
    if not text.strip():
        raise UsageError("A memory cannot be empty. To forget one, delete it.")
    return text.strip().encode(errors="replace").decode()


def _write(database: "sqlite3.Connection", number: int | None, text: str) -> None:
    passages = textwrap.wrap(text, PASSAGE, replace_whitespace=False, expand_tabs=False, break_on_hyphens=False)
    database.execute("UPDATE entries SET text = ? WHERE id = ?", (text, number))
    database.execute("DELETE FROM passages WHERE entry = ?", (number,))
    database.executemany("INSERT INTO passages VALUES (?, ?)", [(passage, number) for passage in passages])
