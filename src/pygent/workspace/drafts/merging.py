"""Finds what changed in a draft or in its project, and merges one side's changes into the other."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pygent.workspace.drafts.base import Base, stamp_of
from pygent.workspace.drafts.draft import Draft
from pygent.workspace.drafts.entries import Entry, entry_from, read_entry, walk
from pygent.workspace.drafts.regenerable import is_regenerable
from pygent.workspace.own_git import GitError, run_git
from pygent.workspace.undo.coverage import Coverage

MARKER = b"<<<<<<< the project"


class Change(NamedTuple):
    """One path's state before and after."""

    name: str
    before: Entry | None
    after: Entry | None

    @property
    def is_of_folder(self) -> bool:
        """Whether no file or link is involved."""
        return all(entry.kind == "folder" for entry in (self.before, self.after) if entry)


@dataclass
class Merge:
    """What a merge would write, in order of name, and the paths that cannot be merged."""

    writes: list[Change] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


def changes_in(root: Path, draft: Draft, base: Base) -> list[Change]:
    """Return how the copy, or the project, differs from the base. Regenerable folders are left out."""
    stamps = base.stamps()
    coverage = Coverage(root)
    left_out = {*draft.record.regenerable, *draft.record.read_only}

    def is_left_out(name: str, is_folder: bool) -> bool:
        return name in left_out or (name not in stamps and is_regenerable(coverage, name, is_folder=is_folder))

    found = dict(walk(root, is_left_out))
    changes = []
    for name in sorted({*stamps, *found}):
        if not (name in found and stamps.get(name)) or stamp_of(found[name]) != stamps[name]:
            after = entry_from(f"{root}/{name}", found[name]) if name in found else read_entry(root, name)
            changes.append(Change(name, base.get(name), after))
    return [change for change in changes if change.before != change.after]


def merge_into_project(changes: list[Change], project: Path) -> Merge:
    """Merge a draft's changes with what has happened in the project since."""
    merge = Merge()
    for name, base, drafted in changes:
        current = read_entry(project, name)
        merged, is_clean = merge_entry(base, current, drafted)
        if not is_clean or (has_markers(merged) and not has_markers(current)):
            merge.conflicts.append(name)
        elif merged != current:
            merge.writes.append(Change(name, current, merged))
    return check_folders(merge, project)


def merge_entry(base: Entry | None, project: Entry | None, draft: Entry | None) -> tuple[Entry | None, bool]:
    """Return the merged state, and whether it is clean. A conflict gives text with markers, or else the project's."""
    if project in (base, draft):
        return draft, True
    if draft == base:
        return project, True
    if not (project and draft and project.kind == draft.kind):
        return project, False
    if not base or base.kind != project.kind:
        base = Entry(project.kind, project.mode)
    mode = project.mode if draft.mode == base.mode else draft.mode
    if project.content in (base.content, draft.content):
        return draft._replace(mode=mode), True
    if draft.content == base.content:
        return project._replace(mode=mode), True
    if project.kind == "file":
        with suppress(GitError):  # It is a binary file.
            merged = Entry("file", mode, _merge_lines(base.content, project.content, draft.content))
            return merged, merged.content.count(MARKER) == max(side.content.count(MARKER) for side in (project, draft))
    return project, False


def has_markers(entry: Entry | None) -> bool:
    """Return whether a file has a conflict from an update that nobody has resolved."""
    return entry is not None and b"\n" + MARKER in b"\n" + entry.content


def check_folders(merge: Merge, root: Path) -> Merge:
    """Keep folders that still hold something, and find the writes for which there is no folder."""
    planned = {write.name: write for write in merge.writes}
    for name, before, after in reversed(merge.writes):
        if before and before.kind == "folder" and not (after and after.kind == "folder"):
            children = (planned.get(f"{name}/{child}") for child in os.listdir(root / name))
            if not all(child and not child.after for child in children):
                del planned[name]
                merge.conflicts += [name] if after else []
    for name, _, after in list(planned.values()):
        if after and any(parent and parent.kind != "folder" for parent in _parents(name, planned, root)):
            del planned[name]
            merge.conflicts.append(name)
    return Merge(list(planned.values()), sorted(merge.conflicts))


def _parents(name: str, planned: dict[str, Change], root: Path) -> Iterator[Entry | None]:
    for parent in map(str, Path(name).parents[:-1]):
        yield planned[parent].after if parent in planned else read_entry(root, parent)


def _merge_lines(base: bytes, project: bytes, draft: bytes) -> bytes:
    sides = {"the project": project, "base": base, "the draft": draft}
    with tempfile.TemporaryDirectory() as folder:
        for label, content in sides.items():
            Path(folder, label).write_bytes(content)
        # Its status is the number of conflicts, up to 127.
        return os.fsencode(run_git(Path(folder), "merge-file", "--stdout", *sides, max_status=127))
