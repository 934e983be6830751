"""One word of a shell command, and whether its value is known before the command runs."""

import os
import re
from dataclasses import dataclass
from typing import Literal, Self

_PIECE = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\$`]|\\.|\$(?=["\s]))*+)"|\\(?P<escaped>[^\n])"""
    r"""|(?P<bare>[^\s'"\\$`;&|<>()]++)""",
    re.DOTALL,
)
_PLAIN = re.compile(r"[\w./-]+")
_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')


@dataclass(frozen=True)
class Word:
    """A `fixed` word without its quotes, a `glob` for file names, or the source of an `unknown` one such as `$X`."""

    text: str
    kind: Literal["fixed", "glob", "unknown"] = "fixed"

    @classmethod
    def read(cls, source: str) -> Self | None:
        """The word that some source stands for, if that is only quotes and plain characters."""
        if _PLAIN.fullmatch(source):
            return cls(source)
        text, bare, position = "", "", 0
        while position < len(source):
            if not (piece := _PIECE.match(source, position)):
                return None
            value = piece[piece.lastgroup or 0]
            text += _ESCAPE.sub(r"\1", value) if piece.lastgroup == "double" else value
            bare += piece["bare"] or "_"
            position = piece.end()
        if "{" in bare.replace("{}", "") or re.search("^~[^/]|[=:]~", bare):
            return cls(text, "unknown")
        if bare.startswith("~"):
            text = os.path.expanduser(text)
        return cls(text, "glob" if re.search(r"[*?]|\[.", bare) else "fixed")


UNKNOWN = Word("...", "unknown")
