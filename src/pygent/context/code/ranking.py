"""Builds the repository map: the most used definitions, within a token budget."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter

from pygent.context.code.imports import ImportGraph
from pygent.context.code.parsing import Symbol
from pygent.context.code.store import Store
from pygent.workspace.globs import Globs
from pygent.workspace.paths import Workspace

CHARACTERS_PER_TOKEN = 4
_IS_TEST = re.compile(r"(^|/)(tests?|__tests__|spec)/|(^|/)test_|[._](test|spec)\.")
_CLOSING = "[The most used of {} definitions. Narrow the path, or raise tokens, for more.]"


def repository_map(store: Store, workspace: Workspace, include: Sequence[str], under: str, tokens: int) -> str:
    """List the highest ranked definitions at or under a path, by file, within a token budget."""
    ranked = [
        (path, s)
        for path, s in _ranked(store, workspace, include)
        if under == "." or f"{path}/".startswith(f"{under}/")
    ]
    room = tokens * CHARACTERS_PER_TOKEN - len(_CLOSING) - 10
    chosen: dict[str, list[Symbol]] = defaultdict(list)
    closing = []
    for path, symbol in ranked:
        if not workspace.searchable(path):
            continue
        room -= len(_line(symbol)) + 1 + (0 if path in chosen else len(path) + 1)
        if room < 0:
            closing = [_CLOSING.format(f"{len(ranked):,}")]
            break
        chosen[path].append(symbol)
    by_line = attrgetter("line")
    lines = [line for path, symbols in chosen.items() for line in (path, *map(_line, sorted(symbols, key=by_line)))]
    return "\n".join(lines + closing) or "No definitions are indexed there. Use list_files."


def _ranked(store: Store, workspace: Workspace, include: Sequence[str]) -> list[tuple[str, Symbol]]:
    """Rank definitions by how many files mention their name and how many import their file."""
    symbols = store.top_level()
    mentions = Counter[str]()
    for words in store.words():
        mentions.update(words)
    edges = ImportGraph(workspace.root, store.imports()).edges()
    importers = Counter(target for targets in edges.values() for target in targets)
    definers = Counter(symbol.name for _, symbol in symbols)
    main = Globs(include)
    weights = {path: (100 if main.covers(path) else 1) * (0.05 if _IS_TEST.search(path) else 1) for path in edges}

    by_file: dict[str, list[tuple[float, Symbol]]] = defaultdict(list)
    for path, symbol in symbols:
        # A common word is mentioned everywhere, so limit the count by the number of importers.
        uses = min(mentions[symbol.name] / definers[symbol.name], 2 * importers[path] + 3)
        if symbol.name.isalpha() and symbol.name.islower():  # Such a name also appears in comments and local variables.
            uses /= 4
        minor = symbol.name.startswith("_") or symbol.kind in ("variable", "macro")
        by_file[path].append((weights[path] * math.sqrt(uses + 1) * (0.3 if minor else 1), symbol))
    scored = [
        (score / math.sqrt(place), path, symbol)  # Each further line from one file is worth less.
        for path, rows in by_file.items()
        for place, (score, symbol) in enumerate(sorted(rows, key=lambda row: -row[0]), 1)
    ]
    return [(path, symbol) for _, path, symbol in sorted(scored, key=lambda row: -row[0])]


def _line(symbol: Symbol) -> str:
    return f"  {symbol.line} {symbol.heading[:100]}"
