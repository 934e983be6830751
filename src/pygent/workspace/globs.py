"""Matches `.gitignore` patterns. They are compiled into one regular expression, so that large trees stay fast.

pathspec translates the wildcards. Path segments are joined here, because pathspec's expressions also match everything
below a folder, so `!folder/` would re-include files that git still ignores.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pygent.errors import ToolError

MAX_IGNORE_FILE_MB = 5
_STAR = re.compile(r"(\\.|\[[!^]?+\]?+[^\]]*+\])|\*+")
_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "upper": "A-Z", "space": " \t"}
_NEVER = "(?!)"


class Globs:
    """A list of patterns in which the last match decides, and `!` negates a pattern.

    Names are relative paths with `/` separators. A folder's name ends in `/`.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        rules = [rule for line in lines if (rule := _rule(line))]
        self._verdicts = [verdict for verdict, _, _ in rules]
        # Most patterns apply only to the last path segment, and matching just that is much faster.
        self._by_part, self._by_path = (
            _either([(number, pattern) for number, (_, anchored, pattern) in enumerate(rules) if anchored is wanted])
            for wanted in (False, True)
        )
        self._folders = {"": False}

    def verdict(self, name: str) -> bool | None:
        """True if the name itself matches, False if a `!` pattern matches it, and None if no pattern does."""
        part = self._by_part.fullmatch(name, name.rfind("/", 0, -1) + 1)
        path = self._by_path.fullmatch(name)
        if not part and not path:
            return None
        return self._verdicts[max(int(found.lastgroup[1:]) for found in (part, path) if found and found.lastgroup)]

    def covers(self, name: str) -> bool:
        """Whether the name, or a folder above it, is matched."""
        folder = name[: name.rfind("/", 0, -1) + 1]
        if folder not in self._folders:
            self._folders[folder] = self.covers(folder)
        return self._folders[folder] or bool(self.verdict(name))


def ignore_lines(path: Path) -> list[str]:
    """The patterns in an ignore file, or none if it cannot be read. Raises a `ToolError` if it is too large."""
    with suppress(OSError):
        if path.is_file():
            if path.stat().st_size > MAX_IGNORE_FILE_MB * 2**20:
                raise ToolError(f"{path} is over {MAX_IGNORE_FILE_MB} MB, too large for an ignore file. Shorten it.")
            lines = re.split(r"\r?\n", os.fsdecode(path.read_bytes()).removeprefix("\ufeff"))
            return [line for line in lines if line.strip() and not line.startswith("#")]
    return []


def _either(patterns: list[tuple[int, str]]) -> re.Pattern[str]:
    return re.compile("|".join(f"{pattern}(?P<n{n}>)" for n, pattern in reversed(patterns)) or _NEVER, re.DOTALL)


def _rule(line: str) -> tuple[bool, bool, str] | None:
    """Parse a line. Returns whether it is not negated, whether it is anchored, and its regular expression."""
    body = line.rstrip(" ")
    if _ends_in_escape(body):
        body = line[: len(body) + 1]
    glob = body.removeprefix("!").removesuffix("/")
    if not glob or body.startswith("#"):
        return None
    # A slash inside a set separates nothing and matches nothing, so it becomes a character that no name has.
    separable = _STAR.sub(lambda found: found[0].replace("/", "\0") if found[0][0] == "[" else found[0], glob)
    *folders, last = separable.removeprefix("/").split("/")
    pattern = ""
    for part in folders:
        if not _is_any_depth(part):
            pattern += f"{_part(part)}/"
        elif not pattern.endswith("/)*"):
            pattern += "(?:[^/]++/)*"
    pattern += ".*[^/]" if _is_any_depth(last) else f"(?=[^/]){_part(last)}"
    return not body.startswith("!"), "/" in glob, pattern + ("/" if body.endswith("/") else "/?")


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _is_any_depth(part: str) -> bool:
    return len(part) > 1 and not part.strip("*")


def _part(glob: str) -> str:
    glob = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], found[0]), glob)
    first, *rest = map(_run, _STAR.sub(lambda found: found[1] or "/", glob).split("/"))
    # Atomic groups prevent backtracking, so that `*a*a*a*a*b` stays fast.
    return first + "".join(f"(?>[^/]*?{run})" for run in rest[:-1]) + "".join(f"[^/]*{run}" for run in rest[-1:])


def _run(glob: str) -> str:
    """The regular expression for the text between stars. As in git, an invalid one matches nothing."""
    if not set(glob) & set("?[\\"):
        return re.escape(glob)
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern  # Most patterns do without this slow import.

    whole: str | None = GitIgnoreSpecPattern.pattern_to_regex(f"/@{glob}@")[0]
    if not whole or _ends_in_escape(glob):
        return _NEVER
    pattern = whole[whole.index("@") + 1 : whole.rindex("@")]
    if "[" in glob:  # No set matches a slash, and Python warns of one that begins with a bracket.
        pattern = re.sub(r"(?<!\\)\[(\^?)(\[?)", lambda found: f"(?!/)[{found[1]}{re.escape(found[2])}", pattern)
    try:
        return re.compile(pattern).pattern if "[" in glob else pattern
    except re.error:
        return _NEVER
