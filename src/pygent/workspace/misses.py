"""Tells the model why the text that it quoted is not in a file, so that its next try is right."""

import re
from collections import Counter
from difflib import get_close_matches

MAX_LINES = 30
MAX_WIDTH = 300


def explain_miss(text: str, old: str, new: str) -> str:
    """Sentences on the likely cause, and the closest lines of the file."""
    lines, quoted = text.replace("\r\n", "\n").removesuffix("\n").split("\n"), old.strip("\r\n").split("\n")
    notes = []
    if all(re.match(r" *\d+\t", line) for line in quoted):
        notes.append("Leave out the line numbers: they are not part of the file.")
        quoted = [line.partition("\t")[2] for line in quoted]
    if len(new.strip()) > 10 and new not in old and (at := text.find(new)) >= 0:
        number = text.count("\n", 0, at) + 1
        notes.append(f"new_string is already at line {number}, so this edit may have been made.")
    start = _closest([_squeezed(line) for line in lines], [_squeezed(line) for line in quoted])
    if start is None:
        return " ".join([*notes, "Read the file and copy the text exactly."])
    window = lines[start : start + len(quoted)]
    wrong = next((n for n, (a, b) in enumerate(zip(window, quoted, strict=False)) if a.rstrip() != b.rstrip()), 0)
    if "".join("".join(window).split()) == "".join("".join(quoted).split()):
        notes.append(f"Only white space differs: line {start + wrong + 1} is {window[wrong][:MAX_WIDTH]!r}.")
    first = start + max(wrong - MAX_LINES // 2, 0)
    shown = enumerate(lines[first : start + len(quoted) + 1][:MAX_LINES], first + 1)
    return "\n".join([" ".join([*notes, "The closest lines:"]), *(f"{n}\t{line[:MAX_WIDTH]}" for n, line in shown)])


def _squeezed(line: str) -> str:
    return "".join(line[:MAX_WIDTH].split())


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
