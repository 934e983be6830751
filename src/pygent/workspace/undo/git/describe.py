"""Puts a call's git work into words, for the closing line and for `/diff`."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pygent.workspace.own_git import GitError
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.git.parts import Checkout, load_stash
from pygent.workspace.undo.git.reading import BRANCHES
from pygent.workspace.undo.git.repository import Repository
from pygent.workspace.undo.states import CHECKOUT, STASH, Change, display_name, repository_of

SHORT = 7
_MOST_LOGS = 10
_LONGEST_LOG = 30


def describe(root: Path, contents: Contents, changes: Iterable[Change]) -> dict[str, str]:
    """Describe each git change, right after it was made. A text's first line is a phrase, and the rest are details."""
    texts: dict[str, str] = {}
    for change in changes:
        if not (name := repository_of(change.name)):
            continue
        item = change.name.partition("//")[2]
        text = f"changed {display_name(f'.//{item}')}"
        with suppress(GitError):
            if item == CHECKOUT:
                text = _checkout(Checkout.load(contents, change.before), Checkout.load(contents, change.after))
            elif item == STASH:
                is_longer = len(load_stash(contents, change.after)) > len(load_stash(contents, change.before))
                text = "stashed changes" if is_longer else "took an entry off the stash"
            elif not change.after:
                text = f"deleted {display_name(f'.//{item}')}"
            elif not item.startswith(BRANCHES):
                text = f"tagged {item.removeprefix('refs/tags/')}"
            elif len(texts) < _MOST_LOGS:
                before = change.before.content if change.before else ""
                text = _branch(Repository(root / name), item, before, change.after.content)
        phrase, *details = text.split("\n")
        texts[change.name] = "\n".join([f"{phrase} in {name}" if phrase and name != "." else phrase, *details])
    return texts


def _branch(repository: Repository, ref: str, before: str, after: str) -> str:
    branch = ref.removeprefix(BRANCHES)
    how = repository.read("log", "--walk-reflogs", "-1", "--format=%gs", ref, "--")
    if how.startswith(("commit", "cherry-pick", "revert")):
        phrase = f"committed {after[:SHORT]} on {branch}"
    else:
        phrase = f"moved {branch} to {after[:SHORT]}" if before else f"created branch {branch}"
    revisions = (
        [f"{before}...{after}"] if before else [after, "--not", f"--exclude={branch}", "--branches", "--remotes"]
    )
    log = repository.read("log", f"-{_LONGEST_LOG}", "--left-right", "--format=%m%h %s", *revisions, "--")
    return "\n".join([phrase, *(f"{'-' if line[0] == '<' else '+'} {line[1:]}" for line in log.split("\n")[:-1])])


def _checkout(before: Checkout, after: Checkout) -> str:
    """A checkout that only followed its branch has no phrase of its own."""
    if before.operation != after.operation:
        return f"left a {after.operation} in progress" if after.operation else f"ended the {before.operation}"
    if before.position != after.position and not after.head:
        return f"detached HEAD at {after.commit[:SHORT]}"
    if before.head != after.head:
        return f"switched to {after.head.removeprefix(BRANCHES)}"
    if before.commit != after.commit or not (paths := sorted(before.differing_paths(after))):
        return ""
    details = [f"  {path}".replace("\n", "\\n") for path in paths[:_LONGEST_LOG]]
    return "\n".join([f"changed what is staged for {len(paths):,} file{'s' if len(paths) > 1 else ''}", *details])
