"""Finds what a simple command really runs, behind environment variables, a path, options or a wrapper program."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pygent.core.permissions.bash import Line, parse
from pygent.core.permissions.words import UNKNOWN, Word

Words = tuple[Word, ...]

MAX_DEPTH = 6
MAX_GUESSES = 12

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_WRAPPERS = {"env", "timeout", "time", "nice", "ionice", "nohup", "setsid", "stdbuf", "command", "builtin", "exec"}
_WRAPPERS |= {"sudo", "doas", "xargs", "watch", "busybox", "coproc", "flock", "taskset", "strace"}
_RUNNERS = re.compile(
    r"(uv|poetry|pdm|pipenv|hatch|conda) run |(npm|pnpm|yarn|bundle) exec |(npx|uvx|bunx) |python[\d.]* -m "
)
_ASSIGNMENT = re.compile(r"(\w+)\+?=")
# Environment variables that change neither which program runs nor what it loads.
_HARMLESS = re.compile(
    r"CI|DEBUG|LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|(NO|FORCE)_COLOR|NODE_ENV|RUST_(BACKTRACE|LOG)|CGO_ENABLED"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED)|[A-Z]|[a-z][a-z0-9]*"
)


@dataclass(frozen=True)
class Command:
    """One program that a line starts.

    Attributes:
        words: The program and its arguments; none if only variables are set.
        variables: The `NAME=value` words before it that could change what it does.
        inner: What it starts in turn, as with `timeout 5 make`.
        aliases: Other spellings, for `ask` and `deny` rules: `git push` for `/usr/bin/git -C x push`.
    """

    words: Words
    variables: Words = ()
    inner: tuple["Command", ...] = ()
    aliases: tuple[Words, ...] = ()

    @cached_property
    def text(self) -> str:
        """The command as an `allow` rule must match it."""
        return " ".join(word.text for word in (*self.variables, *self.words))

    @cached_property
    def program(self) -> str:
        """The program's name, without its folder."""
        return os.path.basename(self.words[0].text) if self.words else ""

    @cached_property
    def is_known(self) -> bool:
        """Whether it is certain which program this is."""
        return all(word.kind == "fixed" and " " not in word.text for word in self.words[:1])

    def walk(self) -> Iterator["Command"]:
        """Yield this command and every command that it starts."""
        yield self
        for command in self.inner:
            yield from command.walk()


def commands_in(line: Line, depth: int = 0) -> tuple[Command, ...]:
    """Return a line's commands. The redirections and `unsafe_reason` of a nested line (`sh -c`) are added to it."""
    commands = (_command(words, line, depth) for words in dict.fromkeys(line.commands))
    return tuple(command for command in commands if command.words or command.variables)


def _command(words: Words, line: Line, depth: int) -> Command:
    if depth > MAX_DEPTH:
        return Command((UNKNOWN,))
    start = next((n for n, word in enumerate(words) if not _ASSIGNMENT.match(word.text)), len(words))
    variables = tuple(word for word in words[:start] if not _HARMLESS.fullmatch(word.text.partition("=")[0]))
    if not (words := words[start:]):
        return Command((), variables)
    program = os.path.basename(words[0].text)
    arguments = words[1:]
    if program in ("printf", "test") and any(word.text.startswith("-v") for word in arguments):
        line.unsafe_reason = f"no rule can allow `{program} -v`"
    if program in ("read", "let") and any("[" in word.text or word.kind != "fixed" for word in arguments):
        line.unsafe_reason = f"no rule can allow `{program}` with these arguments"  # A name can be `a[$(...)]`.
    inner = tuple(_started_by(program, arguments, line, depth + 1))
    return Command(words, variables, inner, tuple(_aliases((Word(program, words[0].kind), *arguments), depth)))


def _started_by(program: str, arguments: Words, line: Line, depth: int) -> Iterator[Command]:
    texts = [word.text for word in arguments]
    if program in ("eval", "trap"):
        yield from _script(arguments if program == "eval" else arguments[:1], line, depth)
    elif program in _SHELLS and texts != ["--version"]:
        flag = next((n for n, text in enumerate(texts) if re.fullmatch("-[a-zA-Z]*c[a-zA-Z]*", text)), None)
        operands = [word for word in arguments[flag or 0 :] if not word.text.startswith(("-", "+"))]
        if flag is not None:
            yield from _script(tuple(operands[:1]), line, depth)
        if not operands or operands[0].kind != "fixed" or (flag is not None and "o" in texts[flag]):
            yield Command((UNKNOWN,))  # The script comes from stdin, or from an unknown source.
    elif program == "find":
        for start in (n + 1 for n, text in enumerate(texts) if text in ("-exec", "-execdir", "-ok", "-okdir")):
            end = next((n for n in range(start, len(texts)) if texts[n] in (";", "+")), len(texts))
            words = tuple(UNKNOWN if "{}" in word.text else word for word in arguments[start:end])
            yield _command(words, line, depth)
    elif program in _WRAPPERS and not (program == "command" and texts[:1] in (["-v"], ["-V"])):
        start = next((n for n, text in enumerate(texts) if not re.match(r"-|[\d.]+[smhd]?$", text)), len(texts))
        if any(re.match("-(?![0r]$|n?[0-9]*$)", text) for text in texts[:start]) or program in ("flock", "watch"):
            line.unsafe_reason = f"it is unclear what `{program}` runs with these options"
        if start < len(texts) and _ASSIGNMENT.match(texts[start]) and program not in ("env", "sudo", "time"):
            line.unsafe_reason = f"it is unclear what `{program}` runs"
        if start < len(texts):
            yield _command((*arguments[start:], *([UNKNOWN] if program == "xargs" else [])), line, depth)


def _script(words: Words, line: Line, depth: int) -> tuple[Command, ...]:
    inner = parse(" ".join(word.text for word in words))
    if any(word.kind != "fixed" for word in words):
        inner.commands.append((UNKNOWN,))
    commands = commands_in(inner, depth)
    line.files += inner.files
    line.unsafe_reason = line.unsafe_reason or inner.unsafe_reason
    line.loops = line.loops or inner.loops
    return commands


def _aliases(words: Words, depth: int) -> Iterator[Words]:
    yield words
    # It is unknown which options take a value, so any word among the leading options may be the subcommand.
    for start in _after_options(words, 1):
        yield (words[0], *words[start:])
    runner = _RUNNERS.match(" ".join(word.text for word in words[:3]) + " ")
    if (runner or words[0].text in _WRAPPERS) and depth < 2:
        for start in _after_options(words, runner[0].count(" ") if runner else 1):
            first, *rest = words[start].text.split() or [""]
            inner = (Word(os.path.basename(first), words[start].kind), *map(Word, rest), *words[start + 1 :])
            if words[1].text not in ("-v", "-V") or words[0].text != "command":
                yield from _aliases(inner, depth + 1)


def _after_options(words: Words, start: int) -> Iterator[int]:
    for n in range(start, min(len(words), start + MAX_GUESSES)):
        if not re.match(r"-|[\d.]+[smhd]?$|\w+=", words[n].text):
            yield n
            if n == start or not words[n - 1].text.startswith("-") or "=" in words[n - 1].text:
                return
