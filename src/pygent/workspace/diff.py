"""Compares lines, in time that stays near linear on large files."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate

Span = tuple[int, int]

SMALL = 60  # difflib takes quadratic time or worse, so it gets at most this many lines at once.
_WORD = re.compile(r"\w+|[ \t]+|.", re.DOTALL)


class LineMatcher(SequenceMatcher[str]):
    """A `SequenceMatcher` that first splits long inputs at lines that occur exactly once in both."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.a, self.b = self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        """The runs of equal lines, and an empty one at the end."""
        blocks: list[Match] = []
        for block in _runs(self._old, self._new, 0, 0):
            if blocks and ((last := blocks[-1]).a + last.size, last.b + last.size) == (block.a, block.b):
                blocks[-1] = last._replace(size=last.size + block.size)
            elif block.size:
                blocks.append(block)
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def unified(old: str, new: str, source: str, target: str) -> str:
    """A unified diff that `git apply` accepts. Only a line feed ends a line."""
    before = _lines(old)
    after = _lines(new)
    lines = [f"--- {source}\n", f"+++ {target}\n"]
    for hunk in LineMatcher(before, after).get_grouped_opcodes():
        lines.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@\n")
        for kind, start, end, new_start, new_end in hunk:
            lines += [(" " if kind == "equal" else "-") + line for line in before[start:end]]
            lines += [f"+{line}" for line in after[new_start:new_end] if kind != "equal"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _runs(old: list[str], new: list[str], at: int, new_at: int) -> Iterator[Match]:
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    yield Match(at, new_at, head)
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]
    at = at + head
    new_at = new_at + head
    if len(old) + len(new) <= SMALL:
        blocks = SequenceMatcher(None, old, new).get_matching_blocks()
        yield from (Match(at + block.a, new_at + block.b, block.size) for block in blocks)
    elif old and new and not set(old).isdisjoint(new):
        cut, new_cut = _anchor(old, new)
        yield from _runs(old[:cut], new[:new_cut], at, new_at)
        yield from _runs(old[cut:], new[new_cut:], at + cut, new_at + new_cut)
    yield Match(at + len(old), new_at + len(new), tail)


def _common(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _anchor(old: list[str], new: list[str]) -> tuple[int, int]:
    """Where to split both: at the line nearest the middle that is unique in each, or else at the middle."""
    counts = Counter(old)
    new_counts = Counter(new)
    middle = len(old) // 2
    unique = (n for n, line in enumerate(old) if counts[line] == new_counts[line] == 1)
    cut = min(unique, key=lambda n: abs(n - middle), default=None)
    return (middle, len(new) // 2) if cut is None else (cut, new.index(old[cut]))


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The spans of the words that differ between two texts, in each of them."""
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    old_starts = [0, *accumulate(map(len, old_words))]
    new_starts = [0, *accumulate(map(len, new_words))]
    changes = [span[1:] for span in LineMatcher(old_words, new_words).get_opcodes() if span[0] != "equal"]
    return (
        [(old_starts[start], old_starts[end]) for start, end, _, _ in changes if end > start],
        [(new_starts[start], new_starts[end]) for _, _, start, end in changes if end > start],
    )
