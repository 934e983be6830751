"""Gathers the facts about a call. All disk access happens here, so that the decision is a pure function."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from pygent.core.permissions.bash import parse
from pygent.core.permissions.commands import Command, commands_in
from pygent.core.permissions.path_classifier import Access, PathAccess, PathClassifier
from pygent.core.permissions.words import Word
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment

MAX_FOLDERS = 8
MAX_NAMED = 500

_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_WRITERS = {"rm", "rmdir", "mv", "tee", "touch", "truncate", "mkdir", "chmod", "chown", "shred", "unlink"}
_WRITERS |= {"git rm", "git mv", "git restore"}
_NO_FILES = {"echo", "printf", "basename", "dirname", "tr", "sleep"}


@dataclass(frozen=True)
class EscalatedAssessment(Assessment):
    """An assessment that was raised to HIGH because of its paths. `own_risk` is what the tool itself declared."""

    own_risk: ToolRisk = ToolRisk.HIGH


@dataclass(frozen=True)
class Script:
    """A parsed command line.

    Attributes:
        text: The line.
        commands: What it starts.
        redirects: The files that the shell itself opens.
        named: The files that its arguments name, which the programs may open.
        unknown_paths: The kinds of access to files whose names are not known until it runs.
        unsafe_reason: Why rules for its parts cannot allow it, or an empty string.
        complete: Whether `named` holds every file that its arguments could expand to.
    """

    text: str
    commands: tuple[Command, ...]
    redirects: tuple[PathAccess, ...] = ()
    named: tuple[PathAccess, ...] = ()
    unknown_paths: tuple[Access, ...] = ()
    unsafe_reason: str = ""
    complete: bool = True

    @cached_property
    def match_candidates(self) -> set[str]:
        """Every text that an `ask` or `deny` rule is matched against."""
        commands = [command for outer in self.commands for command in outer.walk()]
        aliases = [" ".join(word.text for word in words) for command in commands for words in command.aliases]
        return {self.text.strip(), *(command.text for command in commands), *aliases}

    @cached_property
    def open_ended(self) -> list[str]:
        """For each spelling that has an unknown word, the text before that word."""
        commands = (command for outer in self.commands for command in outer.walk())
        starts = []
        for words in (words for command in commands for words in (command.words, *command.aliases)):
            if unknown := [n for n, word in enumerate(words) if word.kind != "fixed"]:
                starts.append("".join(f"{word.text} " for word in words[: unknown[0]]))
        return starts


@dataclass(frozen=True)
class CallFacts:
    """A tool's name and assessment, with its effects examined. `risk` is the tool's own."""

    name: str
    risk: ToolRisk
    path_accesses: tuple[PathAccess, ...] = ()
    scripts: tuple[Script, ...] = ()
    hosts: tuple[str, ...] = ()
    sandboxable: bool = False
    may_only_read: bool = False


def examine(name: str, assessment: Assessment, places: PathClassifier, *, lines: bool = True) -> CallFacts:
    """Gather the facts. With `lines` false, command lines count as unsafe, which avoids loading the parser."""
    path_accesses = []
    scripts = []
    hosts = []
    for effect in assessment.effects:
        if effect.kind == "shell":
            scripts.append(
                _script(effect.target, places) if lines else Script(effect.target, (), unsafe_reason="not parsed")
            )
        elif effect.kind == "web":
            hosts.append(effect.target.lower().rstrip("."))
        else:
            path_accesses.append(places.effect(effect.kind, effect.target, destroys=effect.destroys))
    risk = assessment.own_risk if isinstance(assessment, EscalatedAssessment) else assessment.risk
    effects = (tuple(path_accesses), tuple(scripts), tuple(hosts))
    return CallFacts(name, risk, *effects, assessment.sandboxable, assessment.may_only_read)


def _script(text: str, places: PathClassifier) -> Script:
    line = parse(text)
    outermost = commands_in(line)
    commands = [command for outer in outermost for command in outer.walk()]
    folders, sure = _folders(commands, str(places.root), loops=line.loops)

    redirects = []
    unknown_paths = []
    unsafe_reason = line.unsafe_reason
    for access, word in line.files:
        if word.text not in _STREAMS:
            if word.kind != "fixed" or not (sure or word.text.startswith("/")):
                unsafe_reason = unsafe_reason or f"it is unclear which file `{word.text}` is"
                unknown_paths.append(access)
            redirects += [places.effect(access, _resolve(folder, word.text)) for folder in folders]

    found = (path for command in commands for path in _named(command, folders))
    named = list(islice(found, MAX_NAMED + 1))
    path_accesses = tuple(places.access(access, path) for access, path in dict.fromkeys(named) if path)
    complete = sure and len(named) <= MAX_NAMED and all(path for _, path in named)
    return Script(
        text, outermost, tuple(dict.fromkeys(redirects)), path_accesses, tuple(unknown_paths), unsafe_reason, complete
    )


def _folders(commands: list[Command], root: str, *, loops: bool) -> tuple[list[str], bool]:
    """Return every folder that a part of the line could run in, and whether that is certain. A `cd` may fail."""
    folders = {root}
    moves = 0
    for command in commands:
        if command.program in ("cd", "pushd", "popd", "source", "."):
            target = command.words[-1]
            plain = command.program == "cd" and len(command.words) == 2 and not target.text.startswith("-")
            if not plain or target.kind != "fixed" or loops or 2 ** (moves := moves + 1) > MAX_FOLDERS:
                return sorted(folders), False
            joined = [os.path.join(folder, target.text) for folder in folders]
            folders |= {*map(os.path.normpath, joined), *(_resolve(path, ".") for path in joined)}
    return sorted(folders), True


def _named(command: Command, folders: list[str]) -> Iterator[tuple[Access, str]]:
    """Yield the files that a command's arguments name. An empty path stands for files that cannot be determined."""
    program = command.program
    arguments = command.words[1:]
    if program in _NO_FILES:
        return
    if program == "git" and arguments:
        program = f"git {arguments[0].text}"
        arguments = arguments[1:]
    in_place = program in ("sed", "perl") and any(re.match(r"-\w*i|--in-place", word.text) for word in arguments)
    for word in arguments:
        last = word is arguments[-1] and program in ("cp", "ln", "install")
        access: Access = "write" if program in _WRITERS or in_place or last else "read"
        for likely, folder in product(word.likely(), folders):
            if likely.text not in _STREAMS:
                yield from ((access, path) for path in _paths(likely, folder, access))


def _paths(word: Word, folder: str, access: Access) -> Iterator[str]:
    if word.kind == "glob":
        if "[" in word.text or re.search(r"[*?].*/", word.text):
            yield ""  # Python's globs differ from bash's in brackets, and in whether `.*` finds `..`.
        if sum(map(glob.has_magic, word.text.split("/"))) <= 2:  # More could take long.
            names = glob.iglob(word.text, root_dir=folder)
            yield from ("" if name.startswith("-") else _resolve(folder, name) for name in names)
        return
    # Also what follows in `--file=x`, `HEAD:x` and `@x`.
    for name in dict.fromkeys([word.text, re.split("[=:@]", word.text)[-1]]):
        exists = name and os.access(name if name[0] == "/" else f"{folder}/{name}", os.F_OK)
        if name.startswith("-"):
            yield from [""] if exists else []
        elif exists or (name and access == "write"):
            yield _resolve(folder, name)


def _resolve(folder: str, name: str) -> str:
    return os.path.realpath(os.path.join(folder, name))
