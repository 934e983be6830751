"""Formats answers from the code index for the model. Files that search would hide are hidden here too."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pygent.context.code import parsing
from pygent.context.code.imports import ImportGraph
from pygent.context.code.languages import NAMES, Language, language_of
from pygent.context.code.store import Store, read_source
from pygent.errors import ToolError
from pygent.workspace.paths import Workspace

MAX_PLACES = 60


def capped(lines: Iterable[str]) -> str:
    """Join the first `MAX_PLACES` results, with a note if there are more."""
    first = list(islice(lines, MAX_PLACES + 1))
    if len(first) > MAX_PLACES:
        first[-1] = "[There are more results. Narrow the query, or use search.]"
    return "\n".join(first)


def definitions(store: Store, workspace: Workspace, dotted: str) -> str:
    """List the definitions of a name or `Owner.name`, or else those of similar names."""
    owner, name = _split(dotted)

    def shown(found: list[tuple[str, parsing.Symbol]]) -> str:
        return capped(
            f"{path}:{symbol.line}: {symbol.heading}" + (f"  (in {symbol.owner})" if symbol.owner else "")
            for path, symbol in found
            if workspace.searchable(path)
        )

    any_case = store.named(name)
    exact = [(path, symbol) for path, symbol in any_case if symbol.name == name]
    owned = [(path, s) for path, s in exact if owner and owner in (*s.owner.split("."), *re.split(r"[/.]", path))]
    if answer := shown(owned) or shown(exact):
        return answer
    if near := shown(any_case) or shown(store.containing(name)):
        return f"Nothing is named {name}. Similar:\n{near}"
    return f"No definition of {name} was found. The index covers {NAMES}; try search."


def references(store: Store, workspace: Workspace, dotted: str) -> str:
    """List the lines of code that use a name, without telling apart different symbols with that name."""
    name = _split(dotted)[1]

    def places() -> Iterator[str]:
        for path in store.mentioning(name):
            if (language := language_of(path)) and workspace.searchable(path):
                for line, text in parsing.uses(language, read_source(workspace.root / path), name):
                    yield f"{path}:{line}: {text}"

    return capped(places()) or f"No code uses {name}."


def file_outline(workspace: Workspace, path: str) -> str:
    """List a file's definitions, indented by nesting."""
    outline = parsing.outline(*_source(workspace, path))
    lines = [f"{s.line}\t{'  ' * (s.owner.count('.') + bool(s.owner))}{s.heading}" for s in outline.symbols]
    if outline.broken_at:
        lines.append(f"[Syntax error near line {outline.broken_at}, so definitions may be missing.]")
    return "\n".join(lines) or "The file defines nothing."


def module_links(store: Store, workspace: Workspace, path: str) -> str:
    """List what a file imports, and which files import it."""
    modules = parsing.outline(*_source(workspace, path)).imports
    name = workspace.name(workspace.resolve(path))
    graph = ImportGraph(workspace.root, store.imports())
    resolved = {module: graph.resolve(name, module) for module in modules}
    own = sorted({target for targets in resolved.values() for target in targets})
    importers = (file for file, targets in graph.edges().items() if name in targets)
    sections = {
        "Imports from the project": capped(file for file in own if workspace.searchable(file)),
        "Other imports": ", ".join(module for module, targets in resolved.items() if not targets),
        "Imported by": capped(file for file in importers if workspace.searchable(file)),
    }
    return "\n".join(f"{title}:\n{text or '(none)'}" for title, text in sections.items())


def _split(dotted: str) -> tuple[str, str]:
    """Return the owner and the name in text such as `Shape::area`, `area()` or `class Shape`."""
    if not (words := re.findall(r"[\w$]+", dotted.partition("(")[0])):
        raise ToolError("Give the name of a function, class or variable, such as parse or Parser.feed.")
    return words[-2] if len(words) > 1 else "", words[-1]


def _source(workspace: Workspace, path: str) -> tuple[Language, bytes]:
    file = workspace.resolve(path)
    if not file.is_file():
        raise ToolError(f"{path} is not a file. list_files shows what there is.")
    if not (language := language_of(file.name)):
        raise ToolError(f"{path} is not in a language that is indexed ({NAMES}). Use read_file.")
    if not (source := read_source(file)) and file.stat().st_size:
        raise ToolError(f"{path} is unreadable, binary or over {parsing.MAX_BYTES:,} bytes. Use read_file or search.")
    return language, source
