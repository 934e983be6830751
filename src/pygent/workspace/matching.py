"""Replaces text that the model quoted. A match may differ only in ways that cannot change which text is meant."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pygent.errors import ToolError
from pygent.workspace.diff import LineMatcher

MAX_NAMED = 10

_EOL = r"(?:\r\n|\n|\r(?!\n))"
_ENDING = re.compile(f"({_EOL})")
_UNREADABLE = re.compile("[\ufffd\udc80-\udcff]")
# Each maps to one character, so that offsets in the normalised text and the real text are the same.
_PLAIN = {
    ord(fancy): plain
    for plain, kinds in {
        "'": "\u2018\u2019\u201a\u201b",
        '"': "\u201c\u201d\u201e\u201f",
        "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
        " ": "\u00a0\u2002\u2003\u2007\u2009\u202f",
        "\ufffd": "".join(map(chr, range(0xDC80, 0xDD00))),  # A bad byte, which the model saw as U+FFFD.
    }.items()
    for fancy in kinds
}


class NoMatchError(ToolError):
    """The quoted text is not there."""


@dataclass(frozen=True)
class _Place:
    """A match. Its lines are indented by `added` more than the quoted ones, or by `removed` less."""

    start: int
    end: int
    added: str = ""
    removed: str = ""


def substitute(text: str, old: str, new: str, *, everywhere: bool = False) -> tuple[str, int]:
    """Replace `old` with `new`. Returns the text and the number of replacements.

    Raises:
        NoMatchError: `old` is not there.
        ToolError: It is there more than once, and `everywhere` is not set.
    """
    if "\r" in old and old in text:  # The model gave explicit line endings, so those in `new` are meant literally too.
        places = _chosen(text, _exact(text, old), everywhere)
        literal = True
    else:
        # The model cannot see line endings, so `everywhere` must match lines with any ending.
        first = _any_endings if everywhere else _exact
        tries = (_chosen(text, find(text, old), everywhere) for find in (first, _loose, _shifted))
        places = next(filter(None, tries), [])
        literal = False
    if not places and old.strip() and old.endswith("\n") and not text.endswith(("\n", "\r")):
        # Numbered lines do not show that the last one has no ending.
        ended, count = substitute(text + _ending_near(text, len(text)), old, new, everywhere=everywhere)
        return ended.removesuffix("\n").removesuffix("\r") if new.endswith("\n") else ended, count
    if not places:
        raise NoMatchError
    pieces = []
    done = 0
    for place in places:
        spelled = _respelled(text[place.start : place.end], old, new)
        pieces += [text[done : place.start], new if literal else _fitted(text, place, *spelled)]
        done = place.end
    return "".join([*pieces, text[done:]]), len(places)


def plain_punctuation(text: str) -> str:
    """Replace typographic quotes, dashes and spaces with their ASCII forms."""
    return text.translate(_PLAIN)


def with_endings_of(text: str, new: str) -> str:
    """Give a file's new text the line endings of its old text, unless the new text has explicit ones."""
    return new if "\r" in new or "\r" not in text else _fitted(text, _Place(0, len(text)), text, new)


def _chosen(text: str, found: Iterator[_Place], everywhere: bool) -> list[_Place]:
    places: list[_Place] = []
    if everywhere:
        for place in found:
            if not places or place.start >= places[-1].end:
                places.append(place)
    elif len(places := list(islice(found, MAX_NAMED + 1))) > 1:
        ending = "\n" if "\n" in text else "\r"
        lines = ", ".join(str(text.count(ending, 0, place.start) + 1) for place in places[:MAX_NAMED])
        count, more = (f"over {MAX_NAMED}", ", ...") if len(places) > MAX_NAMED else (len(places), "")
        raise ToolError(
            f"old_string matches {count} places (lines {lines}{more}). Add surrounding lines, or set replace_all."
        )
    return places


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Every match, overlapping ones too, since those make an edit just as ambiguous."""
    compiled = re.compile(pattern)
    at = 0
    while at < len(text) and (found := compiled.search(text, at)):
        yield found
        at = found.start() + 1 + text.startswith("\r\n", found.start())


def _exact(text: str, old: str) -> Iterator[_Place]:
    at = -1
    while (at := text.find(old, at + 1)) >= 0:
        splits_ending = at > 0 and text.startswith("\r\n", at - 1)
        yield _Place(at - splits_ending, at + len(old))


def _any_endings(text: str, old: str) -> Iterator[_Place]:
    pattern = _EOL.join(map(re.escape, _split(old)[0]))
    return (_Place(*found.span()) for found in _matches(pattern, text))


def _loose(text: str, old: str) -> Iterator[_Place]:
    """Matches that differ in line endings, trailing spaces or typographic punctuation."""
    if not old.strip():
        return _any_endings(text, old)
    pattern = _pattern(_split(old.translate(_PLAIN))[0], any_indent=False)
    return (_Place(*found.span()) for found in _matches(pattern, text.translate(_PLAIN)))


def _shifted(text: str, old: str) -> Iterator[_Place]:
    """Loose matches in which every line's indentation differs in the same way."""
    lines = _split(old.translate(_PLAIN))[0]
    quoted = [line[: -len(line.lstrip(" \t"))] for line in lines if line.strip(" \t")]
    for found in _matches(_pattern(lines, any_indent=True), text.translate(_PLAIN)) if quoted else ():
        pairs = list(zip(quoted, found.groups(), strict=True))
        given, real = pairs[0]
        added = real[: max(len(real) - len(given), 0)]
        removed = given[: max(len(given) - len(real), 0)]
        if all(added + given == removed + real for given, real in pairs):
            yield _Place(*found.span(), added, removed)


def _pattern(lines: list[str], *, any_indent: bool) -> str:
    parts = []
    for number, line in enumerate(lines):
        body = line.strip(" \t") if any_indent else line.rstrip(" \t")
        part = re.sub(r"(?:\\\.){3}|\u2026", lambda _: r"(?:\.\.\.|\u2026)", re.escape(body))
        if any_indent and body:
            part = rf"(?<![^\r\n])([ \t]*+){part}"
        if number < len(lines) - 1:
            part += rf"[ \t]*+{_EOL}" if body or number else _EOL
        elif spaces := line[len(line.rstrip(" \t")) :]:
            part += rf"(?:{spaces}|(?=[ \t]*+(?:[\r\n]|\Z)))"
        parts.append(part)
    return "".join(parts)


def _split(text: str) -> tuple[list[str], list[str]]:
    """The lines, and the endings between them."""
    pieces = _ENDING.split(text)
    return pieces[::2], pieces[1::2]


def _respelled(real: str, old: str, new: str) -> tuple[str, str]:
    """Rewrite `old` and `new` with the file's own characters, where a loose match accepted different ones."""
    if old.isascii():
        return old, new
    forgiven = {ord(c): _PLAIN.get(ord(c), "...") for c in old if (ord(c) in _PLAIN or c == "\u2026") and c not in real}
    old = old.translate(forgiven)
    new = new.translate(forgiven)
    if set(unreadable := _UNREADABLE.findall(real)) - {"\ufffd"} and "\ufffd" in new:
        if new.count("\ufffd") != len(unreadable):
            raise ToolError("Each \ufffd here stands for an invalid byte. Quote only the text between them.")
        return _filled(old, unreadable), _filled(new, unreadable)
    return old, new


def _filled(text: str, unreadable: list[str]) -> str:
    return "".join(piece + byte for piece, byte in zip(text.split("\ufffd"), [*unreadable, ""], strict=False))


def _fitted(text: str, place: _Place, old: str, new: str) -> str:
    """Give `new` the indentation and line endings of the match. Unchanged lines keep their exact bytes."""
    real, endings = _split(text[place.start : place.end])
    quoted = _split(old)[0]
    wanted = _split(new)[0]
    if len(wanted) == 1 and not place.added and not place.removed:
        return new
    endings.append(_ending_near(text, place.end) if real[-1] or not endings else endings[-1])
    pieces = []
    for kind, start, end, new_start, new_end in LineMatcher(quoted, wanted).get_opcodes():
        for step, line in enumerate(wanted[new_start:new_end]):
            source = max(min(start + step, end - 1), 0)
            pieces += [real[source] if kind == "equal" else _indented(line, place), endings[source]]
    return "".join(pieces[:-1])


def _ending_near(text: str, at: int) -> str:
    """The ending of the line that holds this position or, on a last line that has none, of the one before."""
    if (feed := text.find("\n", at)) < 0 and (feed := text.rfind("\n")) < 0:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text.endswith("\r", 0, feed) else "\n"


def _indented(line: str, place: _Place) -> str:
    if not line.strip():
        return line.removeprefix(place.removed)
    if not line.startswith(place.removed):
        raise ToolError(
            "old_string is indented more than the file is, and new_string cannot be shifted left as far. "
            "Give both with the file's own indentation."
        )
    return place.added + line.removeprefix(place.removed)
