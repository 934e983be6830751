"""Changes a repository as planned, with git's own commands."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from pygent.errors import explain
from pygent.workspace.own_git import GitError
from pygent.workspace.undo.git.parts import INTENT_TO_ADD, Checkout, StashEntry, load_stash, path_of
from pygent.workspace.undo.git.pins import pin
from pygent.workspace.undo.git.reading import BRANCHES, OPERATION_FILES, read_states
from pygent.workspace.undo.git.repository import Repository
from pygent.workspace.undo.plan import EDITED, Plan
from pygent.workspace.undo.states import CHECKOUT, STASH, Change, repository_of
from pygent.workspace.undo.store import UndoStore

_REASON = ("-m", "pygent: undo or redo")


def restore_repositories(store: UndoStore, plan: Plan, record: str) -> None:
    """Make a plan's git changes, and leave in it those that were really made."""
    for name in sorted({repository_of(change.name) for change in plan.others} - {""}):
        own = [change for change in plan.others if repository_of(change.name) == name]
        changes = {item: change._replace(name=item) for change in own if (item := change.name.partition("//")[2])}
        repository = Repository(store.root / name)
        plan.others = [change for change in plan.others if change not in own]
        try:
            present = read_states(repository, store.contents)
            if any(present.get(item) != change.before for item, change in changes.items()):
                plan.kept |= {change.name: EDITED for change in own}
                continue
            pin(repository, store.contents, record, list(changes.values()), always=True)
            try:
                _apply(store, repository, changes)
            finally:
                now = read_states(repository, store.contents)
                made = [change._replace(after=now.get(change.name.partition("//")[2])) for change in own]
                plan.others += [change for change in made if change.before != change.after]
        except (GitError, OSError) as error:
            plan.failed |= {change.name: explain(error).rstrip(".") for change in own if change not in plan.others}


def _apply(store: UndoStore, repository: Repository, changes: dict[str, Change]) -> None:
    refs = [change for item, change in changes.items() if item not in (CHECKOUT, STASH)]
    if checkout := changes.get(CHECKOUT):
        old = Checkout.load(store.contents, checkout.before)
        new = Checkout.load(store.contents, checkout.after)
        _write_index(repository, old, new)  # First, since a lock on the index is the likeliest failure.
        # Leave a branch before deleting it, unless its name is in the way of another, as `a` is of `a/b`.
        is_in_the_way = any(f"{a}/".startswith(f"{b}/") for a, b in ((old.head, new.head), (new.head, old.head)))
        last = [ref for ref in refs if ref.name == old.head and not ref.after and not is_in_the_way]
        _write_refs(repository, [ref for ref in refs if ref not in last])
        _write_head(repository, old, new)
        _write_refs(repository, last)
        _write_operation(repository, old, new)
    else:
        _write_refs(repository, refs)
    if stash := changes.get(STASH):
        _write_stash(repository, load_stash(store.contents, stash.before), load_stash(store.contents, stash.after))


def _write_refs(repository: Repository, changes: Sequence[Change]) -> None:
    """Each line names the old value, so git itself refuses a ref that has moved in the meantime."""
    deletions = [f"delete {name} {old.content}\n" for name, old, new in changes if old and not new]
    updates = [f"update {name} {new.content} {old.content}\n" for name, old, new in changes if old and new]
    updates += [f"create {name} {new.content}\n" for name, old, new in changes if new and not old]
    for lines in filter(None, (deletions, updates)):
        repository.write("update-ref", *_REASON, "--no-deref", "--stdin", stdin="".join(lines))
    for name, old, new in changes:
        section = f"branch.{name.removeprefix(BRANCHES)}"
        with suppress(GitError):
            if old and old.note and not new:
                repository.write("config", "--remove-section", section)
            elif new and new.note and not old:
                for key, value in zip(("remote", "merge"), new.note.rsplit(" ", 1), strict=False):
                    repository.write("config", f"{section}.{key}", value)


def _write_head(repository: Repository, old: Checkout, new: Checkout) -> None:
    if new.head and new.head != old.head:
        repository.write("symbolic-ref", *_REASON, "HEAD", new.head)
    elif not new.head and new.position != old.position:
        repository.write("update-ref", *_REASON, "--no-deref", "HEAD", new.commit)


def _write_index(repository: Repository, old: Checkout, new: Checkout) -> None:
    if not (paths := old.differing_paths(new)):
        return
    lines = sorted(line for line in new.lines if path_of(line) in paths)
    nothing = "0" * len(next(iter(old.lines | new.lines)).split(" ")[2])
    entries = [f"0 {nothing}\t{path}" for path in paths] + [line[2:] for line in lines if line[0] != INTENT_TO_ADD]
    repository.write("update-index", "-z", "--index-info", stdin="".join(f"{entry}\0" for entry in entries))
    for tags, command in (
        ("Ss", ("update-index", "--skip-worktree", "-z", "--stdin")),
        ("hs", ("update-index", "--assume-unchanged", "-z", "--stdin")),
        (INTENT_TO_ADD, ("add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")),
    ):
        if tagged := "".join(f"{path_of(line)}\0" for line in lines if line[0] in tags):
            with suppress(GitError):  # A file that is missing cannot be added.
                repository.write(*command, stdin=tagged)
    with suppress(GitError):  # The new entries lack their files' metadata, without which `git merge --abort` refuses.
        repository.write("update-index", "-q", "--unmerged", "--refresh")


def _write_operation(repository: Repository, old: Checkout, new: Checkout) -> None:
    if old.files != new.files:
        for path in repository.folder.iterdir():
            if not OPERATION_FILES.fullmatch(path.name):
                continue
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        for name, text in new.files.items():
            (repository.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (repository.folder / name).open("xb") as file:
                file.write(os.fsencode(text))
    for name in old.refs.keys() - new.refs.keys():
        repository.write("update-ref", "--no-deref", "-d", name)
    for name, target in new.refs.items() - old.refs.items():
        repository.write("update-ref", "--no-deref", name, target)


def _write_stash(repository: Repository, old: list[StashEntry], new: list[StashEntry]) -> None:
    """Add the new entries before dropping the old ones, so that a crash in between loses none."""
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))
    # Git logs nothing for an update to the value that the ref has, so such an entry is dropped first.
    if old[shared:] and new[shared:] and old[-1].commit == new[shared].commit:
        _drop_from_stash(repository, 0, is_last=len(old) == 1)
        old = old[:-1]
    for commit, date, message in new[shared:]:
        options = ("--create-reflog", "-m", message or "stash")
        repository.write("update-ref", *options, "refs/stash", commit, env={"GIT_COMMITTER_DATE": f"@{date}"})
    for left in range(len(old), shared, -1):
        _drop_from_stash(repository, len(new) - shared, is_last=left == 1 and not new)


def _drop_from_stash(repository: Repository, position: int, *, is_last: bool) -> None:
    if is_last:
        repository.write("update-ref", "-d", "refs/stash")
    else:
        repository.write("stash", "drop", "--quiet", f"refs/stash@{{{position}}}")
