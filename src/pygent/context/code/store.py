"""The code index on disk. When run as a module, it parses its share of the queued files."""

import json
import os
import re
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pygent.config.text import BinaryError, decode
from pygent.context.code import parsing
from pygent.context.code.languages import language_of
from pygent.context.code.parsing import Symbol

FILE_NAME = "index-1.sqlite"  # The number is the format version. Raise it when the tables or the queries change.
BATCH = 50
_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, size INT, lines INT);
CREATE TABLE IF NOT EXISTS contents (path BLOB PRIMARY KEY, imports TEXT, words TEXT);
CREATE TABLE IF NOT EXISTS symbols (path BLOB, name TEXT, owner TEXT, kind TEXT, line INT, heading TEXT);
CREATE INDEX IF NOT EXISTS symbols_by_name ON symbols (name COLLATE NOCASE);
CREATE INDEX IF NOT EXISTS symbols_by_path ON symbols (path);
"""


def read_source(path: Path) -> bytes:
    """Return a file's text as UTF-8, or no bytes if the file is missing, binary or too large."""
    with suppress(OSError, BinaryError):
        if path.stat().st_size <= parsing.MAX_BYTES:
            return decode(path.read_bytes()).text.encode(errors="replace")
    return b""


class Store:
    """One connection to a project's index. Paths are kept as bytes, since a name need not be UTF-8."""

    def __init__(self, file: Path, root: Path) -> None:
        self.root = root
        self._db = sqlite3.connect(file, timeout=60)
        try:
            self._db.executescript(_TABLES)
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        """Close the connection."""
        self._db.close()

    def note(self, files: Mapping[str, os.stat_result]) -> int:
        """Remove deleted files, queue new and changed ones, and return the number of queued bytes."""
        now = {
            os.fsencode(name): (f"{s.st_mtime_ns} {s.st_ctime_ns} {s.st_size}", s.st_size) for name, s in files.items()
        }
        known = dict(self._db.execute("SELECT path, stamp FROM files"))
        outdated = [(path,) for path, stamp in known.items() if path not in now or now[path][0] != stamp]
        fresh = [(path, stamp, size) for path, (stamp, size) in now.items() if known.get(path) != stamp]
        with self._db:
            for table in ("files", "contents", "symbols"):
                self._db.executemany(f"DELETE FROM {table} WHERE path = ?", outdated)
            self._db.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?, NULL)", fresh)
        return int(self._db.execute("SELECT total(size) FROM files WHERE lines IS NULL").fetchone()[0])

    def parse_waiting(self, share: int = 0, shares: int = 1) -> None:
        """Parse one share of the queue. Each batch is saved, so an interrupt loses little."""
        query = "SELECT path, stamp FROM files WHERE lines IS NULL AND rowid % ? = ?"
        waiting = self._db.execute(query, (shares, share)).fetchall()
        for start in range(0, len(waiting), BATCH):
            parsed = [(path, stamp, *self._parse(os.fsdecode(path))) for path, stamp in waiting[start : start + BATCH]]
            with self._db:
                for path, stamp, lines, outline, words in parsed:
                    claim = "UPDATE files SET lines = ? WHERE path = ? AND stamp = ? AND lines IS NULL"
                    # Another process may have parsed it first.
                    if self._db.execute(claim, (lines, path, stamp)).rowcount:
                        self._db.execute(
                            "INSERT INTO contents VALUES (?, ?, ?)", (path, json.dumps(outline.imports), words)
                        )
                        rows = ((path, *symbol) for symbol in outline.symbols)
                        self._db.executemany("INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?)", rows)

    def named(self, name: str) -> list[tuple[str, Symbol]]:
        """Return the definitions of a name, ignoring case, each with its file."""
        return self._symbols("name = ? COLLATE NOCASE", name)

    def containing(self, part: str) -> list[tuple[str, Symbol]]:
        """Return the definitions whose name contains this text, ignoring case."""
        return self._symbols("instr(lower(name), lower(?))", part)

    def top_level(self) -> list[tuple[str, Symbol]]:
        """Return the top-level definitions."""
        return self._symbols("owner = ? AND kind != 'impl'", "")

    def mentioning(self, word: str) -> list[str]:
        """Return the files that contain a word."""
        rows = self._db.execute("SELECT path FROM contents WHERE instr(words, ?) ORDER BY path", (f" {word} ",))
        return [os.fsdecode(path) for (path,) in rows]

    def words(self) -> Iterator[list[str]]:
        """Yield the distinct words of each file."""
        return (words.split() for (words,) in self._db.execute("SELECT words FROM contents"))

    def imports(self) -> dict[str, list[str]]:
        """Return each file's imports, as they are written in it."""
        rows = self._db.execute("SELECT path, imports FROM contents ORDER BY path")
        return {os.fsdecode(path): json.loads(imports) for path, imports in rows}

    def _symbols(self, condition: str, value: str) -> list[tuple[str, Symbol]]:
        rows = self._db.execute(f"SELECT * FROM symbols WHERE {condition} ORDER BY path, line", (value,))
        return [(os.fsdecode(path), Symbol(*rest)) for path, *rest in rows]

    def _parse(self, name: str) -> tuple[int, parsing.Outline, str]:
        language = language_of(name)
        source = read_source(self.root / name)
        assert language
        if (lines := source.count(b"\n")) < len(source) // 2000:  # Minified: slow to parse, and of no use.
            source = b""
        words = b" ".join(set(re.findall(rb"[\w$\x80-\xff]+", source))).decode()
        return lines, parsing.outline(language, source), f" {words} "


if __name__ == "__main__":
    os.nice(5)
    Store(Path(sys.argv[1]), Path(sys.argv[2])).parse_waiting(int(sys.argv[3]), int(sys.argv[4]))
