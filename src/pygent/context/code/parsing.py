"""Reads the definitions, imports and uses of a name out of one file's text, with tree-sitter."""

import re
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from pygent.context.code.languages import Language

if TYPE_CHECKING:
    from tree_sitter import Language as Grammar
    from tree_sitter import Node, Query

MAX_BYTES = 2_000_000
_PIECE = 8192


class Symbol(NamedTuple):
    """A definition. `owner` is the dotted name of its enclosing scope, and `heading` is the line that declares it."""

    name: str
    owner: str
    kind: str
    line: int
    heading: str


@dataclass(frozen=True)
class Outline:
    """What one file defines and imports, in order, and the line of its first syntax error."""

    symbols: list[Symbol]
    imports: list[str]
    broken_at: int | None


def outline(language: Language, source: bytes) -> Outline:
    """Return the outline of UTF-8 source. If there is a syntax error, it holds whatever could be parsed."""
    from tree_sitter import QueryCursor

    def text(node: "Node") -> str:
        return source[node.start_byte : node.end_byte].decode(errors="replace")

    root = parse(language, source)
    imports = []
    found: dict[int, tuple[str, Node, Node, str]] = {}
    for _, captures in QueryCursor(_query(language)).matches(root):
        nodes = {label: captured[0] for label, captured in captures.items()}
        if "import" in nodes:
            module = text(nodes["import"]).strip('"`')
            dot = "::" if language.name == "Rust" else "."
            imports.append(module.removesuffix(".") + dot + text(nodes["member"]) if "member" in nodes else module)
        else:
            name = nodes.pop("name")
            receiver = nodes.pop("owner", None)
            kind, whole = nodes.popitem()
            if kind != "variable" or name.start_byte not in found:  # `const f = () => ...` matches twice.
                found[name.start_byte] = kind, name, whole, text(receiver).lstrip("*").split("[")[0] if receiver else ""

    symbols = []
    lines = source.split(b"\n")
    around: list[tuple[int, str]] = []  # Where each open definition ends, and its dotted name.
    for start, (kind, name, whole, owner) in sorted(found.items()):
        while around and around[-1][0] <= start:
            around.pop()
        owner = owner or (around[-1][1] if around else "")
        row = name.start_point[0]
        heading = lines[row][:200].decode(errors="replace").strip().rstrip(":{ ")
        symbols.append(Symbol(text(name), owner, kind, row + 1, heading))
        around.append((whole.end_byte, f"{owner}.{text(name)}".lstrip(".")))
    errors = error_nodes(root)
    return Outline(symbols, list(dict.fromkeys(imports)), errors[0].start_point[0] + 1 if errors else None)


def uses(language: Language, source: bytes, name: str) -> list[tuple[int, str]]:
    """Return the number and text of each line that uses a name in code, outside comments and strings."""
    root = parse(language, source)
    lines = source.split(b"\n")
    rows = set()
    for hit in re.finditer(re.escape(name.encode()), source):
        node = root.descendant_for_byte_range(*hit.span())
        if node and node.byte_range == hit.span() and node.type.endswith(("identifier", "identifier_pattern")):
            rows.add(node.start_point[0])
    return [(row + 1, lines[row][:200].decode(errors="replace").strip()) for row in sorted(rows)]


def parse(language: Language, source: bytes) -> "Node":
    """Return the syntax tree of UTF-8 source."""
    from tree_sitter import Parser

    # Feed the source in pieces: the parser holds the GIL, and only a callback lets other threads run.
    return Parser(_grammar(language)).parse(lambda offset, _: source[offset : offset + _PIECE]).root_node


def error_nodes(root: "Node") -> list["Node"]:
    """Return the innermost nodes at which the parser found an error, in order."""
    errors = []
    waiting = [root] if root.has_error else []
    while waiting:
        node = waiting.pop()
        if inner := [child for child in node.children if child.has_error]:
            waiting += reversed(inner)
        else:
            errors.append(node)
    return errors


@cache
def _grammar(language: Language) -> "Grammar":
    from tree_sitter import Language as Grammar

    return Grammar(resolve_name(language.grammar)())


@cache
def _query(language: Language) -> "Query":
    from tree_sitter import Query

    return Query(_grammar(language), language.query)
