"""Reads a repository's state, and tells without starting git whether that could have changed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pygent.workspace.own_git import GitError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.git.parts import INTENT_TO_ADD, Checkout, StashEntry, path_of, store_stash
from pygent.workspace.undo.git.repository import Repository
from pygent.workspace.undo.stamps import Stamp, stamp_of, stamp_tree
from pygent.workspace.undo.states import CHECKOUT, STASH, State
from pygent.workspace.undo.system import open_regular

BRANCHES = "refs/heads/"
# Git has no command that writes these. They are plain files, whatever stores the refs.
OPERATION_FILES = re.compile(
    r"MERGE_(HEAD|MSG|MODE|RR)|SQUASH_MSG|rebase-merge|rebase-apply|sequencer"
    r"|BISECT_(START|LOG|TERMS|NAMES|RUN|FIRST_PARENT|ANCESTORS_OK)"
)
_OPERATION_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "MERGE_AUTOSTASH", "BISECT_EXPECTED_REV")
_WATCHED = ("HEAD", "index", "reftable", *_OPERATION_REFS)
_FIELDS = ("refname", "objectname", "HEAD", "symref", "worktreepath", "upstream:remotename", "upstream:remoteref")
_MAX_OPERATION_FILE = 50 * 2**20


def stamps_of(repository: Repository) -> list[Stamp]:
    """Return the metadata of all that `read_states` depends on."""
    found = []
    with suppress(OSError):
        for leaf in sorted(os.listdir(repository.folder)):
            if leaf in _WATCHED or OPERATION_FILES.fullmatch(leaf):
                found += stamp_tree(f"{repository.folder}/{leaf}", files=True)
    for name in ("objects", "packed-refs", "config", "logs/refs/stash", "refs/stash", "reftable/tables.list"):
        with suppress(OSError):
            found.append(stamp_of(os.lstat(f"{repository.common}/{name}")))
    # Git writes a ref by renaming a file, which changes its folder. There can be thousands of tags.
    found += stamp_tree(f"{repository.common}/refs/tags", files=False)
    return found + stamp_tree(f"{repository.common}/refs/heads", files=True)


def read_states(repository: Repository, contents: Contents) -> dict[str, State]:
    """Return the state of the checkout, the stash, and each branch and tag, and store their content."""
    states = {}
    head = ""
    refs = {name: found[0] for name, found in repository.types(["HEAD", *_OPERATION_REFS]).items()}
    commit = refs.pop("HEAD", "")
    form = "--format=" + "%00".join(f"%({field})" for field in _FIELDS)
    listing = repository.read(
        "for-each-ref", form, BRANCHES, "refs/tags", "refs/stash", "refs/bisect", "refs/rewritten"
    )
    for line in listing.split("\n")[:-1]:
        name, target, marker, symbolic, work_tree, *upstream = line.split("\0")
        head = name if marker == "*" else head
        if name == "refs/stash":
            if stash := store_stash(contents, read_stash(repository)):
                states[STASH] = stash
        elif not name.startswith((BRANCHES, "refs/tags/")):
            refs[name] = target
        elif not symbolic:
            gap = "elsewhere" if work_tree and marker != "*" else ""
            states[name] = State("ref", target, gap=gap, note=" ".join(upstream).strip())
    if not commit:
        head = repository.read("symbolic-ref", "HEAD").strip()
    files = dict(_operation_files(repository.folder))
    states[CHECKOUT] = Checkout(head, commit, files, refs, _read_index(repository)).store(contents)
    return states


def read_stash(repository: Repository) -> list[StashEntry]:
    """Return the entries of a stash that exists, oldest first."""
    log = repository.read("log", "--walk-reflogs", "--date=raw", "--format=%H%x00%gd%x00%gs", "refs/stash", "--")
    rows = (line.split("\0") for line in reversed(log.split("\n")[:-1]))
    return [StashEntry(commit, selector.partition("{")[2].rstrip("}"), message) for commit, selector, message in rows]


def _read_index(repository: Repository) -> str:
    index = repository.read("ls-files", "-z", "--stage", "-v")
    with suppress(OSError), open(open_regular(repository.folder / "index"), "rb") as file:
        if file.read(8)[4:] == b"\0\0\0\2":  # Version 2 cannot hold what `git add --intent-to-add` adds.
            return index
    if not index:
        return index
    empty_tree = repository.read("hash-object", "-t", "tree", "--stdin").strip()
    added = repository.read("diff-index", "--cached", "--name-only", "-z", "--ita-invisible-in-index", empty_tree, "--")
    paths = set(added.split("\0"))
    lines = index.split("\0")[:-1]
    return "".join(
        f"{INTENT_TO_ADD if line[0] == 'H' and path_of(line) not in paths else line[0]}{line[1:]}\0" for line in lines
    )


def _operation_files(folder: Path, prefix: str = "") -> Iterator[tuple[str, str]]:
    with os.scandir(folder / prefix) as entries:
        for entry in entries:
            if not (prefix or OPERATION_FILES.fullmatch(entry.name)):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _operation_files(folder, f"{prefix}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                if entry.stat().st_size > _MAX_OPERATION_FILE:
                    raise GitError(f"{entry.path} is too large")
                with open(open_regular(entry.path), "rb") as file:
                    yield prefix + entry.name, os.fsdecode(file.read())
