"""Uses `rg` to rule out files that cannot match.

Its regular expressions and decoding differ from Python's, so it is asked only which files contain the literal text that
every match needs. Search results are therefore the same with and without it.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from re import _parser  # type: ignore[attr-defined]  # The standard library has no public parser.
from typing import Any

from pygent.workspace.programs import path_outside_project

FEW_FILES = 3
BATCH_FOLDERS = 400  # Per run of `rg`, so that a search with many matches can stop early.

# Nested sets, POSIX classes and fuzzy matching, which `regex` parses differently from the parser used here.
_UNSURE = re.compile(r"(?<!\\)\[(?:\[|[^\]]*(?:--|&&|~~|\|\|))|\[:|\{[^}]*[deis][^}]*\}")
_OPTIONS = (
    *("--no-config", "--no-messages", "--null", "--files-without-match", "--text", "--encoding=none", "--no-mmap"),
    # A huge file in the folder may be an ignored one.
    *("--no-ignore", "--hidden", "--max-depth=1", "--max-filesize=10M"),
    r"--regexp=\x00",  # A file with a NUL may be UTF-16, in which the same text is other bytes.
)


def candidates(root: Path, names: list[str], pattern: str, time_left: Callable[[], float]) -> Iterator[str]:
    """The files that may match, in the order given. Without `rg`, that is all of them."""
    program = shutil.which("rg", path=path_outside_project(root))
    needle = _needle(pattern)
    if not program or not needle or len(names) < FEW_FILES:
        yield from names
        return
    # Pass folders to `rg`. That is faster than naming each file, and it then opens no symlink or pipe.
    folders = [name[: name.rfind("/") + 1] for name in names]
    remaining = iter(dict.fromkeys(folders))
    asked: set[str] = set()
    ruled_out: set[str] = set()
    for name, folder in zip(names, folders, strict=True):
        if folder not in asked:
            asked.update(batch := list(islice(remaining, BATCH_FOLDERS)))
            ruled_out.update(_without([program, *_OPTIONS, "-e", needle], root, batch, time_left()))
        if name not in ruled_out:
            yield name


def _without(argv: list[str], root: Path, folders: list[str], seconds: float) -> list[str]:
    """The files in these folders in which `rg` finds nothing. If it fails, none."""
    # Write to a file: `rg` writes each name separately, and a pipe would wake this thread every time.
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryFile() as file:
        argv = [*argv, *(os.path.join(".", folder) for folder in folders)]
        subprocess.run(argv, cwd=root, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE, timeout=seconds)
        file.seek(0)
        return f"\0{os.fsdecode(file.read())}".replace("\0./", "\0").split("\0")[:-1]
    return []


def _needle(pattern: str) -> str:
    """A pattern for `rg` that matches every file with a real match. Empty if none is known."""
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
    """The longest ASCII literals that can be found, such that every match contains at least one of them."""
    runs = [""]
    choices = []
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
