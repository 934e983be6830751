"""The built-in set of read-only commands."""

import re

from pygent.core.permissions.commands import Command

# Each program, with the short options that neither write, run a program, nor read files that the line does not name.
_OPTIONS = {
    "basename": "as",
    "cat": "AbeEnstTv",
    "cd": "",
    "cmp": "ls",
    "cut": "bcdfs",
    "dirname": "",
    "du": "abcdhkms",
    "echo": "neE",
    "false": "",
    "grep": "ABCEFHILPabcehilmnoqsvwx",
    "head": "cnq",
    "ls": "AFRSadfghilnoprstu",
    "nl": "abw",
    "pwd": "LP",
    "sleep": "",
    "sort": "Vbfghknrsu",
    "stat": "c",
    "tail": "cnq",
    "tr": "cds",
    "true": "",
    "wc": "Lclmw",
    "which": "a",
}
_FIND = re.compile(r"-(i?name|i?path|type|m(ax|in)depth|not|o|a|prune|print0?|size|empty|m(time|min)|\d+\w?)")
NAMES = sorted([*_OPTIONS, "find"])


def is_read_only(command: Command) -> bool:
    """Return whether a command changes nothing, and reads only the files that its arguments name."""
    if command.variables or not command.words or command.words[0].text not in NAMES:
        return False
    program, *arguments = command.words
    options = [word.text for word in arguments if word.text.startswith("-") and word.text != "--"]
    if program.text == "echo":
        return True
    if any(word.kind == "unknown" for word in arguments):
        return False
    if program.text == "find":
        return all(map(_FIND.fullmatch, options))
    return all(re.fullmatch(f"-[{_OPTIONS[program.text]}0-9,:]+", option) for option in options)
