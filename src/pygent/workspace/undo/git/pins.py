"""Keeps the objects that undo or redo may need from `git gc`, with refs under `refs/pygent/undo/`."""

import re
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pygent.workspace.own_git import GitError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.git.parts import Checkout, load_stash
from pygent.workspace.undo.git.repository import Repository
from pygent.workspace.undo.states import Change, kind_of, repository_of

PINS = "refs/pygent/undo"
_OBJECT_ID = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
_SUBMODULE = "160000"


def objects_lost(contents: Contents, change: Change) -> set[str]:
    """Return the objects that the state before a change refers to, and the state after it may not."""
    match kind_of(change.before):
        case "stash":
            kept = load_stash(contents, change.after)
            return {entry.commit for entry in load_stash(contents, change.before) if entry not in kept}
        case "checkout":
            before = Checkout.load(contents, change.before)
            after = Checkout.load(contents, change.after)
            entries = [line.split(" ", 3) for line in before.lines - after.lines]
            found = {blob for _, mode, blob, _ in entries if mode != _SUBMODULE}
            return found | {before.commit, *before.refs.values()} - {"", after.commit}
    return {change.before.content} if change.before else set()


def pin(repository: Repository, contents: Contents, record: str, changes: Sequence[Change], *, always: bool) -> None:
    """Pin what these changes leave behind.

    Unless `always` is set, a commit that is still on a branch is not pinned, so that ordinary commits add nothing to
    `git log --all`.
    """
    wanted = set[str]().union(*(objects_lost(contents, change) for change in changes))
    for change in changes:
        if kind_of(change.before) == "checkout":
            wanted.update(_OBJECT_ID.findall(" ".join(Checkout.load(contents, change.before).files.values())))
    if not wanted:
        return
    types = dict(repository.types(wanted).values())
    commits = {name for name, kind in types.items() if kind == "commit"}
    blobs = {name for name, kind in types.items() if kind == "blob"}
    pinned = types.keys() - blobs
    if commits and not always:
        unreachable = repository.read("rev-list", "--stdin", "--not", "--branches", "--tags", stdin="\n".join(commits))
        pinned -= commits - set(unreachable.split())
    if blobs:
        tree = "".join(f"100644 blob {blob}\t{blob}\n" for blob in blobs)
        pinned.add(repository.write("mktree", stdin=tree).strip())
    if pinned:
        folder = f"{PINS}/{int(time.time())}-{record}"
        repository.write("update-ref", "--stdin", stdin="".join(f"update {folder}/{name} {name}\n" for name in pinned))


def pin_recorded(root: Path, contents: Contents, record: str, changes: Sequence[Change]) -> None:
    """Pin what a call's changes left behind. If that fails, git itself still keeps it for two weeks."""
    for name in {repository_of(change.name) for change in changes} - {""}:
        with suppress(GitError):
            own = [change for change in changes if repository_of(change.name) == name]
            pin(Repository(root / name), contents, record, own, always=False)


def unpin(work_trees: Iterable[Path], records: Collection[str], older_than: float) -> None:
    """Remove the pins of these records, and any from before a time, such as those of a deleted store."""
    for repository in map(Repository, work_trees):
        if not repository.folder.is_dir():
            continue
        with suppress(GitError):
            refs = repository.read("for-each-ref", "--format=%(refname)", PINS)
            pins = re.finditer(rf"{PINS}/(\d+)-(\w+)/\w+", refs)
            if old := [found[0] for found in pins if found[2] in records or int(found[1]) < older_than]:
                repository.write("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in old))
