"""Converts between the protocol's positions, locations and edits and pygent's own types."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from pygent.config.text import decode
from pygent.context.code.parsing import MAX_BYTES
from pygent.errors import ToolError
from pygent.messages import Json
from pygent.workspace.changes import FileChange
from pygent.workspace.paths import Workspace

MAX_DIAGNOSTICS = 10
_UNITS = ("utf-16-le", "surrogatepass")  # The protocol counts columns in UTF-16 code units.


def path_of(uri: str) -> Path | None:
    """Return the file that a URI names, with symlinks resolved."""
    parts = urlsplit(uri)
    return Path(os.path.realpath(os.fsdecode(unquote_to_bytes(parts.path)))) if parts.scheme == "file" else None


def text_of(path: Path) -> str:
    """Read a source file's text."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ToolError(f"{path.name} is not a source file of at most {MAX_BYTES:,} bytes. Check the path.")
    return decode(path.read_bytes()).text


def position(text: str, line: int, symbol: str) -> Json:
    """Return the position of a name on a line, counted from 1. For `a.b`, it is the position of `b`."""
    pattern = re.compile(rf"(?<![\w$]){re.escape(symbol)}(?![\w$])")
    lines = _lines(text)
    if symbol and line <= len(lines) and (found := pattern.search(lines[line - 1])):
        start = found.end() - len(symbol.rpartition(".")[2])
        return {"line": line - 1, "character": len(lines[line - 1][:start].encode(*_UNITS)) // 2}
    others = [str(number) for number, content in enumerate(lines, 1) if symbol and pattern.search(content)]
    advice = f"It is on: {', '.join(others[:10])}." if others else "It is nowhere in the file."
    raise ToolError(f"{symbol!r} is not on line {line}. {advice}")


def described(workspace: Workspace, locations: Any) -> Iterator[str]:
    """Format locations as `path:line`, with the line's text if a search would show it."""
    places = {
        (path_of(item.get("uri") or item["targetUri"]), (item.get("range") or item["targetRange"])["start"]["line"])
        for item in ([locations] if isinstance(locations, dict) else locations or [])
    }
    for path, row in sorted((path, row) for path, row in places if path):
        if workspace.searchable(name := workspace.name(path)):
            quote = ""
            with suppress(ToolError, OSError, IndexError):
                quote = f": {_lines(text_of(path))[row].strip()[:200]}" if path.is_relative_to(workspace.root) else ""
            yield f"{name}:{row + 1}{quote}"


def new_errors(name: str, before: list[Json], after: list[Json]) -> list[str]:
    """Describe the diagnostics that an edit added. They are compared by message, since line numbers shift."""
    known = Counter(str(item["message"]) for item in before)
    lines = []
    for item in after:
        known[message := str(item["message"])] -= 1
        if known[message] < 0:
            lines.append(f"{name}:{item['range']['start']['line'] + 1}: {_lines(message)[0].strip()[:300]}")
    more = [f"[{len(lines) - MAX_DIAGNOSTICS} more.]"] if len(lines) > MAX_DIAGNOSTICS else []
    return lines[:MAX_DIAGNOSTICS] + more


def changes_of(workspace: Workspace, edit: Json) -> list[FileChange]:
    """Convert a workspace edit to file changes, each in its file's encoding."""
    by_uri: dict[str, list[Json]] = dict(edit.get("changes") or {})
    for item in edit.get("documentChanges") or []:
        if "kind" in item:
            raise ToolError("This rename would also move files. Use move_file and edit_file.")
        by_uri[item["textDocument"]["uri"]] = item["edits"]
    changes = []
    for uri, edits in sorted(by_uri.items()):
        if not (path := path_of(uri)):
            raise ToolError(f"This rename would change {uri}, which is not a file of the project.")
        decoded = decode(before := path.read_bytes())
        text = decoded.text
        lines = _lines(decoded.text)
        spans = {(_offset(lines, e["range"]["start"]), _offset(lines, e["range"]["end"]), e["newText"]) for e in edits}
        for start, end, new in sorted(spans, reverse=True):
            text = text[:start] + new + text[end:]
        changes.append(FileChange(path, workspace.name(path), before, decoded.encode(text), decoded.encoding))
    return [change for change in changes if change.after != change.before]


def _lines(text: str) -> list[str]:
    """Split text into lines with their endings. The protocol recognises LF, CRLF and CR."""
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)


def _offset(lines: list[str], place: Json) -> int:
    row = place["line"]
    line = lines[row].rstrip("\r\n") if row < len(lines) else ""
    return sum(map(len, lines[:row])) + len(line.encode(*_UNITS)[: 2 * place["character"]].decode(*_UNITS))
