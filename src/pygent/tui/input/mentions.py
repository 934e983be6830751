"""Paths that the user mentions with "@"."""

import re

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"((?::|#L)[\dL-]+)?|(\S+))')


def mention(name: str) -> str:
    """How a path is written in a message."""
    return f'@"{name}"' if " " in name else f"@{name}"


def mentioned(text: str) -> list[str]:
    """Each word that follows an "@" in a text. Not all of them need be files."""
    return list(dict.fromkeys(quoted + lines or bare for quoted, lines, bare in _MENTION.findall(text)))
