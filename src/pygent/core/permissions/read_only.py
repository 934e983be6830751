"""The built-in set of read-only commands."""

import re

from pygent.core.permissions.commands import Command
from pygent.core.permissions.facts import Script
from pygent.messages import ToolRisk
from pygent.workspace.git_forms import FORMS, classify
from pygent.workspace.sandbox.call import HistoryAccess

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
# These can read files that the line does not name, or run other programs. Only the read-only sandbox makes them safe.
_SANDBOXED = {"rg", "grep", "diff", "uniq", "jq", "tree", "file"}
_GIT_READS = {form.words for form in FORMS if form.risk is ToolRisk.LOW and form.operands and not form.needs}
# With these subcommands and options, git prints names and commit messages, but nothing from any file.
_GIT_LISTS = {"status", "log", "branch", "tag", "rev-parse", "ls-files", "ls-tree", "shortlog", "describe", "remote"}
_GIT_LIST_OPTION = re.compile(
    r"--|-[abnrsv]*\d*|--(oneline|graph|all|decorate|stat|name-only|name-status|short|branch|porcelain|show-current"
    r"|abbrev-ref|show-toplevel|no-merges|reverse|follow|tags|list|format|pretty|date|since|author|grep|max-count)(=.*)?"
)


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


def fits_read_only_sandbox(script: Script) -> bool:
    """Return whether a line is meant only to read the project. This guards nothing: the sandbox does."""
    accesses = (*script.redirects, *script.named)
    if script.unsafe_reason or any(access.risk_reason or access.access == "write" for access in accesses):
        return False
    return bool(script.commands) and all(is_read_only(each) or _reads_in_sandbox(each) for each in script.commands)


def history_access(script: Script) -> HistoryAccess:
    """Return how much of git's history a line gets in the read-only sandbox. Old commits can hold secret files."""
    if not re.search(r"\bgit\b", script.text):
        return "hidden"
    is_plain = script.complete and not script.unsafe_reason
    names_git = any("/.git" in access.path for access in (*script.redirects, *script.named))
    if is_plain and not names_git and all(is_read_only(each) or _only_lists(each) for each in script.commands):
        return "shown"
    return "if it has no secrets"


def _reads_in_sandbox(command: Command) -> bool:
    if command.variables or not command.words:
        return False
    program, *arguments = (word.text for word in command.words)
    if program == "git":
        arguments = _git_arguments(command)
        return bool(arguments) and (arguments[0] in _GIT_READS or classify(arguments)[0] is ToolRisk.LOW)
    if program == "sed":
        options = "".join(word for word in arguments if word.startswith("-"))
        return "n" in options and "i" not in options
    return program in _SANDBOXED


def _only_lists(command: Command) -> bool:
    if command.variables or not (arguments := _git_arguments(command)):
        return False
    options = (word for word in arguments if word.startswith("-"))
    is_list = arguments[0] in _GIT_LISTS and classify(arguments)[0] is ToolRisk.LOW
    return is_list and all(map(_GIT_LIST_OPTION.fullmatch, options)) and all(w.kind == "fixed" for w in command.words)


def _git_arguments(command: Command) -> list[str]:
    """Return git's subcommand and what follows it, or nothing for another program."""
    words = [word.text for word in command.words]
    rest = words[1:] if words[:1] == ["git"] else []
    while rest[:1] in (["--no-pager"], ["-C"]):
        rest = rest[2 if rest[0] == "-C" else 1 :]
    return rest
