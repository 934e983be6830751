"""Patterns as `.gitignore` has them, compiled into one expression so that large trees stay quick."""

import re
import string
from collections.abc import Iterable

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": re.escape(string.punctuation),
    "space": r" \t\r\n",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_NEVER = "(?!)"


class Globs:
    """A list of patterns in which the last that matches decides, and `!` takes a match back.

    Names are relative, with `/` between their parts. A folder's name ends in `/`.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        rules = [rule for line in lines if (rule := _rule(line))]
        self._verdicts = [verdict for verdict, _, _ in rules]
        # Most patterns speak of a name's last part alone, and trying them on only that is much quicker.
        self._by_part, self._by_path = (
            _either([(number, pattern) for number, (_, anchored, pattern) in enumerate(rules) if anchored is wanted])
            for wanted in (False, True)
        )
        self._folders = {"": False}

    def verdict(self, name: str) -> bool | None:
        """Whether the name itself is matched, taken back, or (None) not spoken of."""
        part, path = self._by_part.fullmatch(name, name.rfind("/", 0, -1) + 1), self._by_path.fullmatch(name)
        if not part and not path:
            return None
        return self._verdicts[max(int(found.lastgroup[1:]) for found in (part, path) if found and found.lastgroup)]

    def covers(self, name: str) -> bool:
        """Whether the name, or a folder above it, is matched."""
        folder = name[: name.rfind("/", 0, -1) + 1]
        if folder not in self._folders:
            self._folders[folder] = self.covers(folder)
        return self._folders[folder] or bool(self.verdict(name))


def _either(patterns: list[tuple[int, str]]) -> re.Pattern[str]:
    return re.compile("|".join(f"{pattern}(?P<n{n}>)" for n, pattern in reversed(patterns)) or _NEVER, re.DOTALL)


def _rule(line: str) -> tuple[bool, bool, str] | None:
    """Whether a line matches or takes back, whether it is tied to the top folder, and its regular expression."""
    body = line.rstrip(" ")
    if (len(body) - len(body.rstrip("\\"))) % 2:
        body = line[: len(body) + 1]
    glob = body.removeprefix("!").removesuffix("/")
    if not glob or body.startswith("#"):
        return None
    *folders, last = glob.removeprefix("/").split("/")
    pattern = ""
    for part in folders:
        if not _is_any_depth(part):
            pattern += f"{_part(part)}/"
        elif not pattern.endswith("/)*"):
            pattern += "(?:[^/]++/)*"
    pattern += ".*[^/]" if _is_any_depth(last) else f"(?=[^/]){_part(last)}"
    return not body.startswith("!"), "/" in glob, pattern + ("/" if body.endswith("/") else "/?")


def _is_any_depth(part: str) -> bool:
    return len(part) > 1 and not part.strip("*")


def _part(glob: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(glob):
        if token[0] == "*":
            runs.append("")
        elif token in ("[", "\\"):  # Left open: git then matches nothing.
            return _NEVER
        else:
            runs[-1] += "[^/]" if token == "?" else _set(token) if token[0] == "[" else re.escape(token[-1])
    # Each inner run takes its first place and never backtracks, so that `*a*a*a*a*b` stays quick.
    return runs[0] + "".join(f"(?>[^/]*?{run})" for run in runs[1:-1]) + (f"[^/]*{runs[-1]}" if runs[1:] else "")


def _set(token: str) -> str:
    negated, members = token[1] in "!^", ""
    for name, low, high in _MEMBER.findall(token[1 + negated : -1]):
        if name and name not in _CLASSES:
            return _NEVER
        members += _CLASSES[name] if name else re.escape(low[-1])
        if high and high[-1] > low[-1]:
            members += f"-{re.escape(high[-1])}"
    return f"(?!/)[{'^' * negated}{members}]"
