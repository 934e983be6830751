"""Lists a project's files by git's ignore rules, with or without git."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from difflib import get_close_matches
from functools import cache
from itertools import filterfalse
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, SubprocessError

from pygent.errors import ToolError
from pygent.workspace.globs import Globs, ignore_lines
from pygent.workspace.own_git import plain_environment
from pygent.workspace.paths import Workspace
from pygent.workspace.programs import find_program

Rules = list[tuple[str, Globs]]  # Each with the folder that it is relative to; the deepest first.
NEVER_LISTED = ".pygent/sessions/"
MAX_GLOBS = 100
GIT_SECONDS = 30

_LIST = ("-c", "core.fsmonitor=false", "ls-files", "-z", "-t", "--stage", "--exclude-standard")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def list_files(workspace: Workspace, path: str = ".", pattern: str | None = None, *, quick: bool = False) -> list[str]:
    """The visible files at or under a path, sorted, by their display names.

    As in git, a symlink is listed and never followed. A repository inside the project is listed by its own rules.

    Args:
        workspace: The project.
        path: A folder or a file.
        pattern: Keep only files that match this `.gitignore`-style glob, from the root or from `path`.
        quick: Do not stat each tracked file, so deleted ones are listed too. For a caller that opens them anyway.
    """
    start = workspace.resolve(path)
    if not start.exists():
        raise missing(workspace, path)
    if not start.is_dir():
        return [workspace.name(start)]
    base = workspace.root if start.is_relative_to(workspace.root) else start
    prefix = "" if start == base else f"{start.relative_to(base)}/"
    names = [name for name in _unignored(base, prefix, quick) if name.startswith(prefix)]
    if prefix and not names:  # An ignored folder that is asked for by name, such as a library's, is listed in full.
        names = list(_walk(base, prefix, [], prefix))
    names = [name for name in names if not name.startswith(NEVER_LISTED)]
    if workspace.exclude:
        names = list(filterfalse(Globs(workspace.exclude).covers, names))
    if pattern:
        globs = _alternatives(pattern.removeprefix("!").removeprefix("./"))
        keep = not pattern.startswith("!")
        globs += [glob.replace("[", r"\[") for glob in globs if "[" in glob]  # A folder may be called `[id]`.
        wanted = Globs([*globs, *(f"/{_escaped(prefix)}{glob.lstrip('/')}" for glob in globs if "/" in glob)])
        names = [name for name in names if wanted.covers(name) is keep]
    return sorted(names if base == workspace.root else (os.path.join(base, name) for name in names))


def missing(workspace: Workspace, path: str) -> ToolError:
    """The error for a path that does not exist. It suggests the closest existing paths."""
    wanted = path.replace("\\", "/").strip("/ ").lower()[-200:]
    files = list_files(workspace) if workspace.root.exists() else []
    by_name: dict[str, list[str]] = {}
    for name in [*files, *sorted({name.rpartition("/")[0] for name in files} - {""})]:
        by_name.setdefault(name.rpartition("/")[2].lower(), []).append(name)
    last = wanted.rpartition("/")[2]
    near = [last] if last in by_name else _closest(last, list(by_name), 0.6)
    candidates = {name.lower(): name for key in near for name in by_name[key]}
    if closest := [candidates[key] for key in _closest(wanted, list(candidates), 0)]:
        return ToolError(f"{path} does not exist. Closest: {', '.join(closest)}")
    return ToolError(f"{path} does not exist. list_files shows what there is.")


def _closest(word: str, known: list[str], cutoff: float) -> list[str]:
    """The three closest names. difflib is slow, so it gets only those that share the most letter pairs."""
    pairs = re.compile("|".join({re.escape(word[n : n + 2]) for n in range(len(word))}))
    likely = sorted(known, key=lambda name: len(name) - 4 * len(pairs.findall(name)))[:300]
    return get_close_matches(word, likely, 3, cutoff)


def _alternatives(glob: str) -> list[str]:
    """Expand a glob's braces: `*.{c,h}` gives `*.c` and `*.h`."""
    globs = [glob]
    for glob in globs:
        if found := _BRACES.search(glob):
            globs += [glob[: found.start()] + choice + glob[found.end() :] for choice in found[1].split(",")]
        if len(globs) > MAX_GLOBS:
            raise ToolError("The pattern has too many alternatives. Use a simpler one.")
    return globs


def _escaped(name: str) -> str:
    return re.sub(r"[*?[\\]", r"\\\g<0>", name)


def _unignored(base: Path, prefix: str, quick: bool) -> list[str]:
    """Ask git where there is a repository, since only it knows the tracked files and the user's own excludes."""
    if any(os.path.lexists(folder / ".git") for folder in (base, *base.parents)):
        with suppress(OSError, SubprocessError):
            # With nothing listed, a repository further up may ignore the whole project, as one for dotfiles does.
            if (names := _ask_git(base, quick)) or os.path.lexists(base / ".git"):
                return names
    return list(_walk(base, "", [], prefix))


def _git_entries(base: Path, quick: bool) -> str:
    """The output of `git ls-files`, with a NUL before each entry. Its two slow scans run in parallel."""
    env = plain_environment()
    command = [find_program("git", base), *_LIST]
    with ExitStack() as stack:
        gits = [
            stack.enter_context(Popen([*command, kinds], cwd=base, env=env, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL))
            for kinds in ("-c" if quick else "-cd", "-o")
        ]
        for git in gits:
            stack.callback(git.kill)
        listed = b"".join(git.communicate(timeout=GIT_SECONDS)[0] for git in gits)
    if any(git.returncode for git in gits):
        raise SubprocessError
    return "\0" + os.fsdecode(listed)


def _ask_git(base: Path, quick: bool) -> list[str]:
    entries = _git_entries(base, quick)

    def tagged(tag: str, clue: str = "") -> list[str]:
        """The names with a tag. Most tags are rare, and a substring check for `clue` is faster than the pattern."""
        return re.findall(rf"\0{tag}([^\0]+)", entries) if clue in entries else []

    def folders(names: list[str]) -> set[str]:
        return {name.rpartition("/")[0] for name in names}

    # Each entry is "? NAME" if untracked, else "TAG MODE HASH STAGE\tNAME". R is deleted, and S is left out if sparse.
    tracked = tagged(r"[HSM] 1[02][^\t]+\t")
    others = tagged(r"\? ", "\0?")
    gone = {name for name in tagged(r"S [^\t]+\t", "\0S") if not os.path.lexists(base / name)}
    gone |= set(tagged(r"R [^\t]+\t", "\0R"))
    # These paths were files, and are now folders.
    gone |= {str(above) for folder in folders(others) for above in Path(folder, "_").parents}
    inner = {*tagged(r"[HSM] 160000[^\t]+\t", " 160000 "), *(name[:-1] for name in others if name.endswith("/"))}

    @cache
    def is_linked(folder: str) -> bool:
        """Whether a folder is now a symlink, perhaps to outside the project. The index still lists its old files."""
        return bool(folder) and (is_linked(folder.rpartition("/")[0]) or os.path.islink(f"{base}/{folder}"))

    linked = tuple(f"{folder}/" for folder in folders(tracked) if is_linked(folder))
    names = [name for name in dict.fromkeys(tracked) if name not in gone and not name.startswith(linked)]
    names += [name for name in others if not name.endswith("/")]
    for folder in inner:
        if not is_linked(folder) and os.path.lexists(base / folder / ".git"):
            names += [f"{folder}/{name}" for name in _unignored(base / folder, "", quick)]
    return list(dict.fromkeys(names)) if inner else names


def _walk(base: Path, folder: str, rules: Rules, prefix: str) -> Iterator[str]:
    """The files under a folder. Only folders on the way to `prefix`, or below it, are entered."""
    try:
        entries = {entry.name: entry for entry in os.scandir(f"{base}/{folder}")}
    except OSError:
        return
    if entries.pop(".git", None):
        rules = []
    if (ignore := entries.get(".gitignore")) and ignore.is_file(follow_symlinks=False):
        rules = [(folder, Globs(ignore_lines(Path(ignore)))), *rules]
    for entry in entries.values():
        name = folder + entry.name
        if entry.is_dir(follow_symlinks=False):
            name += "/"
            if (name.startswith(prefix) or prefix.startswith(name)) and not _ignored(name, rules):
                yield from _walk(base, name, rules, prefix)
        elif (entry.is_symlink() or entry.is_file()) and not _ignored(name, rules):
            yield name


def _ignored(name: str, rules: Rules) -> bool:
    for folder, globs in rules:
        if (verdict := globs.verdict(name[len(folder) :])) is not None:
            return verdict
    return False
