"""Describes drafts: their state, their diff and their commits."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pygent.config.text import BinaryError, decode
from pygent.errors import UsageError
from pygent.messages import as_table
from pygent.workspace.diff import unified
from pygent.workspace.drafts.base import open_base
from pygent.workspace.drafts.draft import Draft, draft_names, find_draft
from pygent.workspace.drafts.entries import Entry
from pygent.workspace.drafts.merging import Change, changes_in, merge_into_project
from pygent.workspace.own_git import GitError, run_git

_AGES = (("d", 86400), ("h", 3600), ("min", 60))


class FileDiff(NamedTuple):
    """One changed file. Its letter is A, D or M, as git marks a file that was added, deleted or modified."""

    letter: str
    name: str
    diff: str


def file_diffs(draft: Draft) -> list[FileDiff]:
    """Return the changes to files and links that have not been applied."""
    if not draft.record.is_complete:
        return []
    with open_base(draft, draft.project) as base:
        changes = [change for change in changes_in(draft.files, draft, base) if not change.is_of_folder]
    return [FileDiff("A" if not one.before else "M" if one.after else "D", one.name, _diff_of(one)) for one in changes]


def state_of(draft: Draft) -> str:
    """Return "ready", "conflicts", "applied" or "no changes"."""
    if not draft.record.is_complete:
        return "no changes"
    with open_base(draft, draft.project) as base:
        merge = merge_into_project(changes_in(draft.files, draft, base), draft.project)
        if merge.conflicts or merge.writes:
            return "conflicts" if merge.conflicts else "ready"
        return "applied" if base.was_applied() else "no changes"


def list_drafts(project: Path) -> str:
    """Return a table of the drafts."""
    rows: list[tuple[str, ...]] = [("Draft", "State", "Verdict", "Size", "Age", "Task")]
    for name in draft_names(project):
        try:
            draft = find_draft(project, name)
        except UsageError as error:
            rows.append((name, "unreadable", "", "", "", str(error)))
            continue
        seconds = time.time() - draft.record.created
        age = next((f"{seconds // length:.0f} {unit}" for unit, length in _AGES if seconds >= length), "new")
        state = "open" if draft.is_in_use else state_of(draft)
        rows.append((name, state, draft.record.verdict, f"{draft.size() / 1e6:,.1f} MB", age, draft.record.task))
    return as_table(rows) if rows[1:] else "This project has no drafts. Start one with `pygent --draft` or /draft."


def _diff_of(change: Change) -> str:
    """Return one change as a unified diff, with a line of words for what a diff cannot show."""
    name, before, after = change
    names = f"a/{name}" if before else "/dev/null", f"b/{name}" if after else "/dev/null"
    lines = ""
    if before and after and before.mode != after.mode and before.kind == after.kind:
        lines = f"The mode changed from {before.mode:o} to {after.mode:o}.\n"
    try:
        diff = unified(_text(before), _text(after), *names)
    except BinaryError:
        diff = "--- {}\n+++ {}\nA large or binary file.\n".format(*names)
    return diff + lines


def new_commits(draft: Draft, *revisions: str) -> list[str]:
    """Return the draft's own commits that these revisions lead to, each as its short id and its subject."""
    if draft.record.git_folder:
        with suppress(GitError):
            arguments = ["--ignore-missing", "--oneline", *revisions, "--not", *draft.record.commits, "--"]
            return run_git(draft.folder, f"--git-dir={draft.record.git_folder}", "rev-list", *arguments).splitlines()
    return []


def _text(entry: Entry | None) -> str:
    if entry and entry.kind == "large":
        raise BinaryError
    if entry and entry.kind == "link":
        return f"a link to {entry.content.decode(errors='replace')}\n"
    return decode(entry.content).text if entry else ""
