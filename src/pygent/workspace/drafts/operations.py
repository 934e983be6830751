"""What a user does with a draft: apply it, update it, keep its commits, or discard it. Each returns a report."""

import os
import shutil
from pathlib import Path

from pygent.config.settings import Settings
from pygent.errors import PygentError
from pygent.messages import some_of
from pygent.session.models import Session
from pygent.workspace.drafts.base import open_base
from pygent.workspace.drafts.draft import Draft
from pygent.workspace.drafts.entries import read_entry
from pygent.workspace.drafts.merging import (
    Change,
    Merge,
    changes_in,
    check_folders,
    has_markers,
    merge_entry,
    merge_into_project,
)
from pygent.workspace.drafts.review import new_commits, state_of
from pygent.workspace.drafts.writing import write_changes
from pygent.workspace.own_git import GitError, run_git
from pygent.workspace.undo.own_writes import recorded_writes
from pygent.workspace.writing import remove_folder

NAMES_SHOWN = 10
UPDATE_TASK = "update the draft"
_LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum", "requirements.txt", "bun.lockb")


class ConflictError(PygentError):
    """A draft and the project have changed the same lines. `summary` says where, without the advice."""

    def __init__(self, draft: Draft, names: list[str]) -> None:
        where = some_of(names, NAMES_SHOWN)
        self.summary = f"Nothing was applied, because draft {draft.name} conflicts with the project in {where}."
        advice = f'To have the agent resolve that, run: pygent --draft {draft.name} "{UPDATE_TASK}"'
        super().__init__(f"{self.summary} {advice}")


def apply(draft: Draft, settings: Settings, session: Session | None = None) -> str:
    """Merge a draft into the project as one turn that can be undone. The draft stays. This blocks.

    Raises:
        ConflictError: Nothing was changed.
    """
    _require_copy(draft)
    with open_base(draft, draft.project) as base:
        changes = changes_in(draft.files, draft, base)
        merge = merge_into_project(changes, draft.project)
        if merge.conflicts:
            raise ConflictError(draft, merge.conflicts)
        if not merge.writes:
            return f"Draft {draft.name} has no changes that the project lacks.{_offer_commits(draft)}"
        drafted = {change.name: change.after for change in changes}
        for write in merge.writes:
            base.note_applied(write.name, drafted[write.name], replaced=write.before)
        paths = [draft.project / write.name for write in merge.writes]
        with recorded_writes(settings, f"Apply draft {draft.name}", paths, session):
            write_changes(draft.project, merge.writes, draft.files)
    names = [write.name for write in merge.writes if not write.is_of_folder] or [merge.writes[0].name]
    report = f"Applied draft {draft.name}: {some_of(names, NAMES_SHOWN)}. Undo takes it back."
    if locks := [name for name in names if name.endswith(".lock") or os.path.basename(name) in _LOCK_FILES]:
        report += f"\n{some_of(locks, NAMES_SHOWN)} changed. Dependency folders are not applied, so install again."
    return report + _offer_commits(draft)


def update(draft: Draft, project: Path) -> str:
    """Merge what has changed in the project into a draft, and leave the conflicts there. This blocks.

    Args:
        draft: The draft.
        project: A path at which the real project can be read.
    """
    _require_copy(draft)
    with open_base(draft, project) as base:
        changes = changes_in(project, draft, base)
        merge = Merge()
        notes = []
        for name, start, theirs in changes:
            drafted = read_entry(draft.files, name)
            merged, is_clean = merge_entry(start, theirs, drafted)
            if has_markers(merged) and not is_clean:
                notes.append(f"{name} has conflict markers to resolve.")
            elif not is_clean:
                notes.append(f"{name} cannot be merged, and is now as in the project.{_set_aside(draft, name)}")
            if merged != drafted:
                merge.writes.append(Change(name, drafted, merged))
        merge = check_folders(merge, draft.files)
        notes += [f"{name} is a folder on one side only. Move the draft's away." for name in merge.conflicts]
        base.start_from((name, "", after) for name, _, after in changes if name not in merge.conflicts)
        write_changes(draft.files, merge.writes, project)
    names = [write.name for write in merge.writes if not write.is_of_folder]
    return "\n".join(
        [
            f"Brought in the project's changes to {some_of(names, NAMES_SHOWN)}." if names else "It is up to date.",
            *notes,
        ]
    )


def keep_commits(draft: Draft) -> str:
    """Make a branch of the project from a draft's commits."""
    if not (commits := new_commits(draft, "HEAD")):
        raise PygentError(f"Draft {draft.name} has no commits. `pygent drafts apply {draft.name}` takes its files.")
    branch = f"pygent/{draft.name}"
    source = [str(draft.folder / draft.record.git_folder), f"HEAD:refs/heads/{branch}"]
    try:
        run_git(draft.project, "fetch", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", *source)
    except GitError as error:
        raise PygentError(f"The branch {branch} could not be made. If it exists, rename it. {error}") from None
    return "\n".join([f"The branch {branch} has the draft's commits:", *commits[:NAMES_SHOWN]])


def unapplied_work(draft: Draft) -> str:
    """Return what discarding a draft would lose, in words, or an empty string."""
    if state_of(draft) in ("ready", "conflicts"):
        return "changes that have not been applied"
    return "commits on another branch" if new_commits(draft, "--branches", "refs/stash", "^HEAD") else ""


def discard(draft: Draft, *, force: bool) -> str:
    """Remove a draft. Its session is kept."""
    with draft.lock():
        if not force and (work := unapplied_work(draft)):
            raise PygentError(f"Draft {draft.name} has {work}. To discard it all the same, add --force.")
        (draft.folder / "draft.json").unlink(missing_ok=True)  # After a crash, the rest is an unfinished copy.
        remove_folder(draft.folder)
    return f"Discarded draft {draft.name}. Its session is kept."


def _require_copy(draft: Draft) -> None:
    if not draft.record.is_complete:
        raise PygentError(f"Draft {draft.name} has no files yet. `pygent --draft {draft.name}` copies them.")


def _set_aside(draft: Draft, name: str) -> str:
    path = draft.files / name
    if not (entry := read_entry(draft.files, name)) or entry.kind == "folder":
        return ""
    while os.path.lexists(draft.files / name):
        name += ".draft"
    shutil.copy2(path, draft.files / name, follow_symlinks=False)
    return f" The draft's version is in {name}."


def _offer_commits(draft: Draft) -> str:
    if not (count := len(new_commits(draft, "HEAD"))):
        return ""
    commits = "1 commit" if count == 1 else f"{count} commits"
    return f"\nThe draft has {commits}, which `pygent drafts branch {draft.name}` keeps as a branch."
