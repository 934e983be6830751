"""Runs git so that a read starts no other program, and tells when another command would."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pygent.messages import ToolRisk
from pygent.workspace import process
from pygent.workspace.process import Launch

_ALWAYS = ("color.ui=false", "core.quotePath=false", "core.fsmonitor=false")
_FOR_READS = (
    f"core.hooksPath={os.devnull}",
    "protocol.allow=never",  # A partial clone would fetch what it lacks.
    "diff.ignoreSubmodules=dirty",  # A submodule has a config of its own.
    "safe.bareRepository=explicit",
    "diff.submodule=short",
    "diff.noprefix=false",
    "diff.mnemonicPrefix=false",
    "log.showSignature=false",
    *(f"gpg.{kind}program=false" for kind in ("", "x509.", "ssh.")),
)
_CONVERTING = ("diff", "log", "show", "blame", "reflog show", "stash show", "stash list")
_FILTERS = r"filter\..*\.(clean|smudge|process)"
_PROGRAMS = rf"{_FILTERS}|merge\..*\.driver|gpg\..*(program|command)|(hook|trailer)\..*\.(cmd|command)"
_HOOKS = {
    "commit": ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-auto-gc"),
    "switch": ("post-checkout",),
    "checkout": ("post-checkout",),
    "restore": ("post-checkout",),
}
_LFS = ("git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process")
_GRAPH = r"[|*/\\ ]*"  # What `--graph` puts before each line.
_PATCH = re.compile(
    rf'^({_GRAPH}diff --(?:git "?a/(.+?)"? "?b/|cc "?|combined "?)(.+?)"?)$'
    rf"(?:\n(?!{_GRAPH}(?:diff --(?:git|cc|combined) |commit [0-9a-f]{{7}})).*)*",
    re.MULTILINE,
)


def command(base: Launch, args: Sequence[str], *, reading: bool) -> Launch:
    """How to start git with these arguments, where and as `base` would start."""
    args = ["reflog", "show", *args[1:]] if reading and args[0] == "reflog" and "show" not in args[1:2] else list(args)
    for words in (text.split() for text in _CONVERTING):
        if reading and args[: len(words)] == words:
            args[len(words) : len(words)] = ["--no-ext-diff", "--no-textconv"]
    settings = [word for setting in (*_ALWAYS, *(_FOR_READS if reading else ())) for word in ("-c", setting)]
    env = {**base.env, "LANGUAGE": "en", **({"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"} if reading else {})}
    return replace(base, argv=["git", "--no-pager", *settings, *args], env=env)


async def runs_programs(base: Launch, subcommand: str, risk: ToolRisk) -> bool:
    """Whether a hook, or a program named in the repository's own config, could run under a harmless command."""
    keys = _FILTERS if risk is ToolRisk.LOW else _PROGRAMS
    config = await _ask(base, "config", "--show-scope", "--get-regexp", f"^({keys})$")
    if any(value not in _LFS for value in re.findall(r"^(?:local|worktree)\t\S+ ?(.*)", config, re.MULTILINE)):
        return True
    if risk is ToolRisk.LOW:
        return False
    folder = base.cwd / await _ask(base, "rev-parse", "--git-path", "hooks")
    hooks = (*_HOOKS.get(subcommand, ()), "reference-transaction", "post-index-change")
    return any(os.access(folder / hook, os.X_OK) for hook in hooks)


def named_paths(root: Path, operands: Sequence[str]) -> Iterator[str]:
    """The operands that are paths: after `--`, in `revision:path`, or there on disk."""
    for position, word in enumerate(operands):
        if "--" in operands[:position] or os.path.lexists(root / word):
            yield re.sub(r"^:(\([^)]*\)|[/!^]*)", "", word)
        elif ":" in word and not word.startswith(":/"):
            yield word.rpartition(":")[2]


def withhold(output: str, subcommand: str, may_show: Callable[[str], bool]) -> str:
    """Output without the patches and matching lines of the files that may not be shown."""
    if subcommand == "grep":
        return "\n".join(line for line in output.split("\n") if all(map(may_show, line.split(":")[:-1][:2])))

    def section(patch: re.Match[str]) -> str:
        shown = all(may_show(name) for name in patch.groups()[1:] if name)
        return patch[0] if shown else f"{patch[1]}\n[Withheld: this file is secret or may not be read.]"

    return _PATCH.sub(section, output)


async def _ask(base: Launch, *args: str) -> str:
    return (await process.run(command(base, args, reading=False), 30)).output.strip()
