"""What the user sent before, kept across sessions as JSON lines that only they can read."""

import json
import os
from contextlib import suppress
from pathlib import Path

VERSION = 1
KEPT = 1_000
LONGEST = 20_000


class History:
    """Earlier messages, and a position among them. It is only a convenience, so disk errors are ignored."""

    def __init__(self) -> None:
        self._entries: list[str] = []
        self._path: Path | None = None
        self._back = 0
        self._unsent = ""

    def load(self, path: Path) -> None:
        """Read a file, and append to it from now on. Lines that are damaged, or in a newer format, are skipped."""
        self._path = path
        stored = []
        with suppress(OSError):
            lines = path.read_bytes().splitlines(keepends=True)
            if len(lines) > 2 * KEPT:
                path.write_bytes(b"".join(lines[-KEPT:]))
            for line in lines[-KEPT:]:
                with suppress(ValueError):
                    match json.loads(line):
                        case {"version": version, "text": str(text)} if version == VERSION:
                            stored.append(text)
        self._entries = stored + self._entries

    def add(self, text: str) -> None:
        """Remember a message."""
        self._back = 0
        if len(text) > LONGEST or self._entries[-1:] == [text]:
            return
        self._entries.append(text)
        if self._path:
            with suppress(OSError), open(self._path, "a", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
                file.write(json.dumps({"version": VERSION, "text": text}) + "\n")

    def step(self, back: int, unsent: str) -> str | None:
        """Return the previous (1) or next (-1) message, ending at the unsent text. Returns None past either end."""
        if not 0 <= self._back + back <= len(self._entries):
            return None
        if not self._back:
            self._unsent = unsent
        self._back += back
        return self._entries[-self._back] if self._back else self._unsent
