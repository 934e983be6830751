"""Code and diffs, highlighted in the theme's colours."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from pygent.messages import printable
from pygent.tui.drawing.canvas import Canvas
from pygent.tui.drawing.theme import Palette
from pygent.workspace.diff import changed_words

if TYPE_CHECKING:
    from rich.syntax import Syntax

PIECE = 4_000  # Characters that are drawn at a time, so that a huge text costs only what is seen of it.
LONGEST_HIGHLIGHT = 20_000
MOSTLY = 0.7  # A line of which more than this share changed is shown as changed in full.
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def highlight(code: str, language: str, palette: Palette) -> list[Text]:
    """The lines of some code, safe to show."""
    code = printable(code).expandtabs(4)
    text = _syntax(language, palette).highlight(code) if language and len(code) < LONGEST_HIGHLIGHT else Text(code)
    if text.plain.rstrip("\n") != code.rstrip("\n"):  # Some lexers, such as "raw", rewrite what they are given.
        text = Text(code)
    text.justify = None
    text.no_wrap = None
    return list(text.split("\n", allow_blank=True))[: code.count("\n") + 1]


@lru_cache(maxsize=64)
def _syntax(language: str, palette: Palette) -> "Syntax":
    from rich.syntax import ANSISyntaxTheme, Syntax

    inks: dict[tuple[str, ...], str] = {
        ("Comment",): f"italic {palette.muted}",
        ("Keyword",): palette.accent,
        ("Operator", "Word"): palette.accent,
        ("Literal", "String"): palette.success,
        ("Literal", "Number"): palette.warning,
        ("Name", "Builtin"): palette.secondary,
        ("Generic", "Inserted"): palette.success,
        ("Generic", "Deleted"): palette.error,
        **{("Name", kind): palette.primary for kind in ("Function", "Class", "Decorator", "Tag")},
    }
    theme = ANSISyntaxTheme({token: Style.parse(ink) for token, ink in inks.items()})
    return Syntax("", Syntax("", language).lexer or "text", theme=theme)


@dataclass(eq=False)
class Code:
    """Some lines of code or of output."""

    text: str
    language: str = ""

    def draw(self, canvas: Canvas) -> list[Strip]:
        """The lines, wrapped so that nothing is cut off."""
        lines = highlight(self.text, self.language, canvas.palette)
        return [strip for line in lines for strip in canvas.wrap(line)]


def code_pieces(text: str, language: str = "") -> list[Code]:
    """A text of any length, in pieces that are quick to draw."""
    runs = _runs(DiffLine(" ", line) for line in text.replace("\r\n", "\n").split("\n"))
    return [Code("\n".join(line.text for line in run), language) for run in runs]


@dataclass(frozen=True)
class DiffLine:
    """A line of a diff. `sign` is "+", "-" or " ", or else "file" or "note"."""

    sign: str
    text: str
    number: int = 0
    language: str = ""


@dataclass(eq=False)
class Diff:
    """Some lines of a diff, with their signs and numbers."""

    lines: list[DiffLine]
    digits: int = 3

    def draw(self, canvas: Canvas) -> list[Strip]:
        """The lines, wrapped so that nothing is cut off."""
        palette = canvas.palette
        strips = []
        looks = {"+": (palette.success, palette.added), "-": (palette.error, palette.removed), " ": (palette.muted, "")}
        runs = [list(run) for _, run in groupby(self.lines, lambda line: (line.sign, line.language))]
        texts = [highlight("\n".join(line.text for line in run), run[0].language, palette) for run in runs]
        for place, (before, after) in enumerate(pairwise(runs)):
            if (before[0].sign, after[0].sign) == ("-", "+"):
                _mark_words(texts[place], texts[place + 1], palette)
        for run, run_texts in zip(runs, texts, strict=True):
            sign = run[0].sign
            if sign not in looks:
                style = "bold" if sign == "file" else palette.muted
                strips += canvas.wrap(Text(printable("\n".join(line.text for line in run)), style))
                continue
            ink, fill = looks[sign]
            for line, text in zip(run, run_texts, strict=False):
                lead = Text.assemble((f"{line.number:>{self.digits}} ", palette.muted), (f"{sign} ", ink))
                strips += canvas.wrap(text, lead, fill)
        return strips


def _mark_words(removed: list[Text], added: list[Text], palette: Palette) -> None:
    """Highlight the words that changed, except in a line that changed almost entirely."""
    spans = changed_words(*("\n".join(line.plain for line in lines) for lines in (removed, added)))
    for lines, changes, style in zip((removed, added), spans, (palette.removed_word, palette.added_word), strict=True):
        start = 0
        for line in lines:
            end = start + len(line)
            own = [
                (max(left, start) - start, min(right, end) - start)
                for left, right in changes
                if left < end and right > start
            ]
            if sum(len(line.plain[left:right].strip()) for left, right in own) <= MOSTLY * len(line.plain.strip()):
                for left, right in own:
                    line.stylize(style, left, right)
            start = end + 1


def line_counts(diff: str) -> tuple[int, int]:
    """How many lines a unified diff adds, and how many it removes."""
    signs = Counter(line.sign for line in read_diff(diff))
    return signs["+"], signs["-"]


def counts_text(counts: tuple[int, int], palette: Palette) -> Text:
    """Added and removed lines, as in "+3 -1". A zero is left out."""
    looks = (("+", palette.success), ("-", palette.error))
    return Text(" ").join(Text(f"{sign}{n:,}", ink) for n, (sign, ink) in zip(counts, looks, strict=True) if n)


def diff_pieces(diff: str) -> list[Diff]:
    """A unified diff of any length, in pieces that are quick to draw."""
    lines = list(read_diff(diff))
    digits = max([3, *(len(str(line.number)) for line in lines)])
    return [Diff(run, digits) for run in _runs(lines)]


def _runs(lines: Iterable[DiffLine]) -> Iterator[list[DiffLine]]:
    """The lines in runs of about one piece. A line that is longer than that is cut into several."""
    run: list[DiffLine] = []
    size = 0
    for line in lines:
        for at in range(0, len(line.text) or 1, PIECE):
            run.append(replace(line, text=line.text[at : at + PIECE]) if len(line.text) > PIECE else line)
            if (size := size + len(run[-1].text) + 20) >= PIECE:
                yield run
                run = []
                size = 0
    if run:
        yield run


def read_diff(diff: str) -> Iterator[DiffLine]:
    """Parse a unified diff. Lines are counted, so that no content can be mistaken for a header."""
    old = new = old_left = new_left = hunks = 0
    source = language = ""
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        sign = line[:1]
        text = line[1:].removesuffix("\r")
        if (old_left > 0 or new_left > 0) and sign in ("+", "-", " "):
            yield DiffLine(sign, printable(text), old if sign == "-" else new, language)
            if sign != "+":
                old = old + 1
                old_left = old_left - 1
            if sign != "-":
                new = new + 1
                new_left = new_left - 1
        elif found := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in found.groups())
            if (hunks := hunks + 1) > 1:
                yield DiffLine("note", "  ⋮")
        elif line.startswith("--- ") and not source:
            source = line[4:]
        elif line.startswith("+++ "):
            gone = line[4:] == "/dev/null"
            name = source.removeprefix("a/") if gone else line[4:].removeprefix("b/")
            yield DiffLine("file", name + (" (new file)" if source == "/dev/null" else " (deleted)" if gone else ""))
            source = ""
            language = name.rpartition(".")[2]
            hunks = 0
        else:
            yield DiffLine("note", line)
