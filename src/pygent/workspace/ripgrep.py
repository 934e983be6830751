"""Lets `rg` rule out the files that cannot match.

Its regular expressions and its decoding differ from Python's, so it is asked only which files hold the plain text that
every match needs. The results are then the same with it and without it.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from re import _parser  # type: ignore[attr-defined]  # The standard library has no public parser.
from typing import Any

BATCH_BYTES = 150_000  # Of file names; macOS takes 256 KiB of arguments at least.

# Nested sets, POSIX classes and fuzzy matching, which `regex` reads in another way than the parser here.
_UNSURE = re.compile(r"(?<!\\)\[(?:\[|[^\]]*(?:--|&&|~~|\|\|))|\[:|\{[^}]*[deis][^}]*\}")
_OPTIONS = ("--no-config", "--files-with-matches", "--null", "--text", "--encoding=none", "--no-mmap", "--no-messages")


def candidates(root: Path, names: list[str], pattern: str, seconds: float) -> Iterator[str]:
    """Those of the files that may match, in the order given. With no `rg`, that is all of them."""
    program, needle = shutil.which("rg"), _needle(pattern)
    if not program or not needle or len(names) < 2:
        yield from names
        return
    for batch in _batches(_regular(root, names)):
        found = None
        with suppress(OSError, subprocess.SubprocessError):
            # A file with a NUL may be UTF-16, in which the same text is other bytes.
            argv = [program, *_OPTIONS, "-e", needle, "-e", r"\x00", "--", *batch]
            done = subprocess.run(argv, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
            if done.returncode in (0, 1, 2) and not done.stderr:
                found = {*os.fsdecode(done.stdout).split("\0"), "-"}  # It takes "-" for its input.
        yield from batch if found is None else (name for name in batch if name in found)


def _regular(root: Path, names: list[str]) -> list[str]:
    """Given a link or a pipe by name, `rg` would open it. Reading the folders is quicker than asking of each file."""
    regular: set[str] = set()
    for folder in {name[: name.rfind("/") + 1] for name in names}:
        with suppress(OSError), os.scandir(os.path.join(root, folder)) as entries:
            regular.update(folder + entry.name for entry in entries if entry.is_file(follow_symlinks=False))
    return [name for name in names if name in regular]


def _batches(names: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, name in enumerate(names, 1):
        size += len(name) + 8
        if size > BATCH_BYTES or end == len(names):
            yield names[start:end]
            start, size = end, 0


def _needle(pattern: str) -> str:
    """An expression for `rg` that every file with a match satisfies, or nothing if none is known."""
    if _UNSURE.search(pattern):
        return ""
    try:
        texts = _required(_parser.parse(pattern))
    except (re.error, RecursionError, OverflowError, ValueError):
        return ""
    needle = "|".join("".join(rf"\x{ord(character):02x}" for character in text) for text in texts)
    if needle and re.search(r"\(\?[a-zA-Z]*i", pattern):
        return "(?i)" + re.sub(r"\\x[46]9", "[i\u0130\u0131]", needle)  # Only Python folds the Turkish forms of "i".
    return needle


def _required(items: Iterable[tuple[Any, Any]]) -> list[str]:
    """Pieces of ASCII, as long as can be found, of which every match of a parsed pattern holds at least one."""
    runs, choices = [""], []
    for operation, argument in items:
        if operation.name == "LITERAL" and 32 <= argument < 127:
            runs[-1] += chr(argument)
            continue
        runs.append("")
        if operation.name == "SUBPATTERN" or (operation.name.endswith("_REPEAT") and argument[0] > 0):
            choices.append(_required(argument[-1]))
        elif operation.name == "BRANCH" and all(branches := [_required(branch) for branch in argument[1]]):
            choices.append([text for branch in branches for text in branch])
    return max([*filter(None, choices), *([run] for run in runs if run)], key=_shortest, default=[])


def _shortest(texts: list[str]) -> int:
    return min(map(len, texts))
