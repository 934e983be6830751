"""Explains to the model why its quoted text is not in a file, so that its next attempt succeeds."""

import re
from collections import Counter
from difflib import get_close_matches
from unicodedata import category, normalize

MAX_LINES = 30
MAX_WIDTH = 300


def explain_miss(text: str, old: str, new: str) -> str:
    """The likely cause of a failed match, and the closest lines of the file."""
    text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    lines = text.removesuffix("\n").split("\n")
    quoted = old.strip("\r\n").split("\n")
    notes = []
    if all(re.match(r" *\d+\t", line) for line in quoted):
        notes.append("Leave out the line numbers: they are not part of the file.")
        quoted = [line.partition("\t")[2] for line in quoted]
    if "\\n" in old and (unescaped := old.replace("\\n", "\n").replace("\\t", "\t")) in text:
        notes.append("Give real line breaks, not a backslash and an n.")
        quoted = unescaped.strip("\n").split("\n")
    if len(new.strip()) > 10 and new not in old and (at := text.find(new)) >= 0:
        number = text.count("\n", 0, at) + 1
        notes.append(f"new_string is already at line {number}, so this edit may have been made.")
    start = _closest(*([_visible(line[:MAX_WIDTH]) for line in some] for some in (lines, quoted)))
    if start is None:
        return " ".join([*notes, "Read the file and copy the text exactly."])
    window = lines[start : start + len(quoted)]
    differing = [n for n, (a, b) in enumerate(zip(window, quoted, strict=False)) if a.rstrip() != b.rstrip()]
    wrong = differing[0] if differing else 0
    if differing and _visible("".join(window)) == _visible("".join(quoted)):
        spaces = "".join("".join(window).split()) == "".join("".join(quoted).split())
        what = "white space differs" if spaces else "invisible characters differ"
        notes.append(f"Only {what}: line {start + wrong + 1} is {window[wrong][:MAX_WIDTH]!a}.")
    elif window == quoted and not notes:
        notes.append("Leave out the line breaks at the ends of old_string.")
    first = start + max(wrong - MAX_LINES // 2, 0)
    shown = enumerate(lines[first : start + len(quoted) + 1][:MAX_LINES], first + 1)
    return "\n".join([" ".join([*notes, "The closest lines:"]), *(f"{n}\t{line[:MAX_WIDTH]}" for n, line in shown)])


def _visible(text: str) -> str:
    """Text without white space and zero-width characters, and with accents in one form."""
    text = "".join(text.split())
    return text if text.isascii() else "".join(c for c in normalize("NFC", text) if category(c) != "Cf")


def _closest(lines: list[str], quoted: list[str]) -> int | None:
    """The line at which the quoted lines fit best."""
    places = {line: n for n, line in enumerate(quoted) if line}
    present = set(lines)
    for line in sorted(places.keys() - present, key=lambda line: (-len(line), line))[:3]:
        pieces = re.compile("|".join(re.escape(line[n : n + 3]) for n in range(0, max(len(line) - 2, 1), 2)))
        # difflib is slow, so it gets only the lines that share the most pieces with this one.
        likely = sorted(filter(pieces.search, present), key=lambda other: (-len(pieces.findall(other)), other))[:100]
        for similar in get_close_matches(line, likely, 1, 0.5):
            places.setdefault(similar, places[line])
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines):
        if line in places:
            votes[max(number - places[line], 0)] += len(line)
    return max(votes, key=votes.__getitem__, default=None)
