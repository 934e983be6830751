"""Fuzzy matching, for the names of files and commands."""

import heapq
import re
from collections.abc import Iterable


def best_matches(typed: str, names: Iterable[str], most: int = 50) -> list[str]:
    """Return the names that contain the typed characters in order, best match first."""
    typed = typed.lower()
    # Each gap excludes the character that ends it, so a miss never backtracks.
    in_order = re.compile("".join(f"[^{char}]*+{char}" for char in map(re.escape, typed)))

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        whole = name.lower()
        last = whole.removesuffix("/").rpartition("/")[2]
        return not last.startswith(typed), typed not in whole, not in_order.match(last), len(name), name

    return heapq.nsmallest(most, (name for name in names if in_order.match(name.lower())), key=rank)
