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
_BRACES = re.compile(r"([^{]*)\{([^}]*)\}(.*)")
_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')


@dataclass(frozen=True)
class Word:
    """A `fixed` word without its quotes, a `glob` for file names, or the source of an `unknown` one such as `$X`."""

    text: str
    kind: Literal["fixed", "glob", "unknown"] = "fixed"

    @classmethod
    def read(cls, source: str) -> Self | None:
        """Return the word that some source means, if it has only quotes and plain characters."""
        if _PLAIN.fullmatch(source):
            return cls(source)
        text = ""
        bare = ""
        position = 0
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

    def likely(self) -> list["Word"]:
        """Return its likely values: itself, or an unknown word with `$HOME`, `$PWD` and `{a,b}` expanded."""
        if self.kind != "unknown":
            return [self]
        text = re.sub(r"^\$(HOME|\{HOME\})/", "~/", re.sub(r"^\$(PWD|\{PWD\})/", "./", self.text.replace('"', "")))
        if self == UNKNOWN or "$" in text:
            return []
        braces = _BRACES.fullmatch(text)
        texts = [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else [text]
        return [Word(os.path.expanduser(text), "glob" if "*" in text else "fixed") for text in texts]


UNKNOWN = Word("...", "unknown")
