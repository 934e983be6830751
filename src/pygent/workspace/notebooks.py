"""Jupyter notebooks: shown as cells, and edited in place in their JSON, so that no other byte changes."""

import json
import re
from collections.abc import Iterator

from pygent.errors import ToolError
from pygent.messages import Json
from pygent.workspace.matching import NoMatchError, substitute
from pygent.workspace.output import clean

MAX_OUTPUT = 2000

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SOURCE = re.compile(rf'(?<!\\)"source"\s*:\s*({_STRING}|\[(\s*+)(?:{_STRING}\s*+,?\s*+)*+\])')


def as_text(data: bytes) -> str | None:
    """The cells and their outputs as text, or None if the bytes are not a notebook."""
    try:
        return "".join(f"{line}\n" for n, cell in enumerate(json.loads(data)["cells"], 1) for line in _cell(n, cell))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def substitute_in_cells(text: str, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
    """Like `substitute`, for text that is quoted from a cell, or else from the notebook's JSON."""
    pieces = []
    done = 0
    total = 0
    for found in _SOURCE.finditer(text):
        try:
            source, count = substitute("".join(json.loads(found[1])), old, new, everywhere=everywhere)
        except NoMatchError:
            continue
        pieces += [text[done : found.start(1)], _as_json(source, found)]
        done = found.end(1)
        total = total + count
    if total > 1 and not everywhere:
        raise ToolError(f"old_string matches in {total} cells. Add surrounding lines, or set replace_all.")
    result = ("".join([*pieces, text[done:]]), total) if total else substitute(text, old, new, everywhere=everywhere)
    if as_text(result[0].encode(errors="replace")) is None:
        raise ToolError("After this edit the file would no longer be a notebook. Quote text from inside one cell.")
    return result


def _as_json(source: str, found: re.Match[str]) -> str:
    """Encode a cell's new source in the old one's JSON layout. Unchanged lines keep their escapes."""
    spelled = {json.loads(string): string for string in re.findall(_STRING, found[1])}
    if (space := found[2]) is None:
        return json.dumps(source, ensure_ascii=False)
    lines = [spelled.get(line) or json.dumps(line, ensure_ascii=False) for line in re.findall(r".*\n|.+", source)]
    closing = found[1][len(found[1][:-1].rstrip()) :]
    return f"[{space}{f',{space}'.join(lines)}{closing}" if lines else "[]"


def _cell(number: int, cell: Json) -> Iterator[str]:
    yield f"[Cell {number}: {cell['cell_type']}]"
    yield "".join(cell["source"]).removesuffix("\n")
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        body = "\n".join(output.get("traceback", ())) or "".join(output.get("text") or data.get("text/plain", ""))
        if "ename" in output and not body:
            body = f"{output['ename']}: {output.get('evalue', '')}"
        others = ", ".join(kind for kind in data if kind != "text/plain")
        yield f"[Output; {others} left out]" if others else "[Output]"
        if body := clean(body).rstrip():
            yield body[:MAX_OUTPUT]
        if len(body) > MAX_OUTPUT:
            yield f"[{len(body) - MAX_OUTPUT:,} more characters of output.]"
