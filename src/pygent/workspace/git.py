"""Runs git so that a read starts no other program, and detects when a write would start one."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pygent.errors import ToolError
from pygent.messages import ToolRisk
from pygent.workspace.process import Launch
from pygent.workspace.programs import find_program

_ALWAYS = ("color.ui=false", "core.quotePath=false", "core.fsmonitor=false")
_FOR_READS = (
    f"core.hooksPath={os.devnull}",
    "safe.bareRepository=explicit",
    "diff.submodule=short",
    "diff.noprefix=false",
    "diff.mnemonicPrefix=false",
    "diff.relative=false",
    "diff.srcPrefix=a/",
    "diff.dstPrefix=b/",
    "grep.fullName=false",
    "log.showSignature=false",
    *(f"gpg.{kind}program=false" for kind in ("", "x509.", "ssh.")),
)
# With no protocol allowed, a partial clone cannot fetch missing objects.
_READ_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_CONVERTING = ("diff", "log", "show", "blame", "reflog show", "stash show", "stash list")
_FILTERS = r"filter\..*\.(clean|smudge|process)|lfs\.(extension|customtransfer)\..*"
_PROGRAMS = (
    rf"{_FILTERS}|(merge|diff)\..*\.(driver|textconv)|gpg\..*(program|command)|(hook|trailer)\..*\.(cmd|command)"
    r"|gc\.recentobjectshook|remote\..*\.promisor|extensions\.partialclone"
)
_HOOKS = {
    "commit": ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-auto-gc"),
    "switch": ("post-checkout",),
    "checkout": ("post-checkout",),
    "restore": ("post-checkout",),
}
_LFS = ("git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process")
_GRAPH = r"[|*/\\ ]*"  # What `--graph` puts before each line.
_PATCH = re.compile(
    rf'^({_GRAPH}diff --(?:git "?[ab]/(.+?)"? "?[ab]/|cc "?|combined "?)(.+?)"?)$'
    rf"(?:\n(?!{_GRAPH}(?:diff --(?:git|cc|combined) |commit [0-9a-f]{{7}})).*)*",
    re.MULTILINE,
)
_CHECKED_LINE = re.compile(rf"^({_GRAPH}(.+):\d+: [a-z ,]+\.)\n{_GRAPH}\+.*", re.MULTILINE)  # From `--check`.


def command(base: Launch, args: Sequence[str], *, reading: bool) -> Launch:
    """The launch for git with these arguments, in the folder and environment of `base`."""
    args = ["reflog", "show", *args[1:]] if reading and args[0] == "reflog" and "show" not in args[1:2] else list(args)
    for words in (text.split() for text in _CONVERTING):
        if reading and args[: len(words)] == words:
            args[len(words) : len(words)] = ["--no-ext-diff", "--no-textconv"]
    settings = [word for setting in (*_ALWAYS, *(_FOR_READS if reading else ())) for word in ("-c", setting)]
    env = {**base.env, "LANGUAGE": "en", **(_READ_VARIABLES if reading else {})}
    return replace(base, argv=[find_program("git", base.cwd), "--no-pager", *settings, *args], env=env)


def runs_programs(base: Launch, subcommand: str, risk: ToolRisk) -> bool:
    """Whether a safe git command could run a hook, or a program from the repository's or a submodule's config."""
    keys = _FILTERS if risk is ToolRisk.LOW else _PROGRAMS
    config = _ask(base, "config", "-z", "--show-scope", "--get-regexp", f"^({keys})$").split("\0")
    own = (entry for scope, entry in zip(config[::2], config[1::2], strict=False) if scope in ("local", "worktree"))
    if any(entry.partition("\n")[2] not in _LFS for entry in own):
        return True
    if risk is not ToolRisk.LOW:
        folder = base.cwd / _ask(base, "rev-parse", "--git-path", "hooks").removesuffix("\n")
        hooks = (*_HOOKS.get(subcommand, ()), "reference-transaction", "post-index-change")
        if any(os.access(folder / hook, os.X_OK) for hook in hooks):
            return True
    return any(runs_programs(replace(base, cwd=folder), "status", risk) for folder in _submodules(base))


def named_paths(root: Path, subcommand: str, operands: Sequence[str]) -> Iterator[Path]:
    """The operands that may be paths: those after `--`, those in `revision:path`, and those that exist on disk."""
    for position, word in enumerate(operands):
        if subcommand == "blame" or "--" in operands[:position] or os.path.lexists(root / word):
            yield root / re.sub(r"^:(\([^)]*\)|[/!^]*)", "", word)
        elif ":" in word and not word.startswith(":/"):
            name = word.rpartition(":")[2]
            yield (root if name.startswith(("./", "../")) else _top(root)) / name


def withhold(output: str, root: Path, subcommand: str, may_show: Callable[[Path], bool]) -> str:
    """Remove the patches and quoted lines of files that may not be shown from git's output."""
    if subcommand == "grep":  # A line is `path:text` or `revision:path:text`.
        lines = output.split("\n")
        return "\n".join(line for line in lines if all(may_show(root / name) for name in line.split(":")[:-1][:2]))
    top = _top(root)

    def section(quote: re.Match[str]) -> str:
        shown = all(may_show(top / name) for name in quote.groups()[1:] if name)
        return quote[0] if shown else f"{quote[1]}\n[Withheld: this file is secret or may not be read.]"

    return _CHECKED_LINE.sub(section, _PATCH.sub(section, output))


def _top(root: Path) -> Path:
    """The top of the git repository, which may be above the project."""
    return next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)


def _submodules(base: Launch) -> list[Path]:
    """The submodules that are checked out. Git enters each, whether or not `.gitmodules` lists it."""
    names = re.findall(r"\x00160000 [^\t]+\t([^\0]+)", "\0" + _ask(base, "ls-files", "-z", "--stage", ":/"))
    folders = {(base.cwd / name).resolve() for name in names}
    top = _top(base.cwd)
    return [folder for folder in folders if top in folder.parents and os.path.lexists(folder / ".git")]


def _ask(base: Launch, *args: str) -> str:
    """Run git, and return its complete stdout."""
    launch = command(base, args, reading=False)
    try:
        done = subprocess.run(
            launch.argv, cwd=launch.cwd, env=launch.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except subprocess.TimeoutExpired:
        raise ToolError("git does not answer in this repository. Ask the user to look into it.") from None
    return os.fsdecode(done.stdout)
