"""A draft's folder and its record, and the finding, locking and removing of drafts.

The folder holds `draft.json`, the copy in `files/`, the files as they were at the start in `base.sqlite`, the upper
layers of overlays in `overlays/`, and in `git/` a copy of the repository if that lies outside the project.
"""

import json
import os
import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, Field

from pygent.config.folders import drafts_folder, is_too_broad
from pygent.config.private import atomic_write, try_lock
from pygent.config.reading import read_text
from pygent.errors import UsageError, did_you_mean
from pygent.workspace.drafts.mounts import Mount

_NAME = re.compile(r"\w[\w-]{0,59}", re.ASCII)
_FILLER = frozenset(("a", "an", "the", "to", "in", "of", "for", "and", "please"))


class DraftRecord(BaseModel):
    """What is known about a draft.

    Attributes:
        is_complete: Whether the copy was finished.
        is_mounted: Whether it appears at the project's path. If not, work happens at the copy's own path.
        regenerable: The folders of dependencies, caches and build output, which are never applied.
        overlays: Those of them that are overlays on the project's.
        read_only: Huge ignored data, which is not copied.
        repository: The repository's folder, if it lies outside the project.
        git_folder: The copy's git folder, relative to the draft's folder.
        commits: The tips of the branches at the start.
        verdict: What the latest turn's tests said.
    """

    version: Literal[1] = 1
    created: float = Field(default_factory=time.time)
    is_complete: bool = False
    is_mounted: bool = False
    regenerable: list[str] = []
    overlays: list[str] = []
    read_only: list[str] = []
    repository: str = ""
    git_folder: str = ""
    commits: list[str] = []
    task: str = ""
    verdict: str = "tests not run"


@dataclass
class Draft:
    """One private copy of `project`."""

    project: Path
    folder: Path
    record: DraftRecord = field(default_factory=DraftRecord)

    @property
    def name(self) -> str:
        """The name that the user knows it by."""
        return self.folder.name

    @property
    def files(self) -> Path:
        """The copy of the project's folder."""
        return self.folder / "files"

    @property
    def is_in_use(self) -> bool:
        """Whether a pygent is working in it."""
        if lock := try_lock(self.folder / "lock"):
            lock.close()
        return lock is None

    def lock(self) -> BinaryIO:
        """Reserve the draft until the returned file is closed."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for _ in range(5):  # `is_in_use` holds the lock for a moment.
            if lock := try_lock(self.folder / "lock"):
                return lock
            time.sleep(0.01)
        raise UsageError(f"Draft {self.name} is open in another pygent. Close that one first.")

    def save(self) -> None:
        """Store the record."""
        atomic_write(self.folder / "draft.json", json.dumps(self.record.model_dump(), indent=2).encode())

    def mounts(self) -> list[Mount]:
        """Return the mounts that make it appear as the project. A folder that either side has removed is left out."""
        mounts: list[Mount] = []
        for number, name in enumerate(self.record.overlays):
            layer = self.folder / "overlays" / str(number)
            lower = self.project / name if (self.project / name).is_dir() else self.files / name
            mounts.append(("overlay", str(lower), str(self.files / name), str(layer / "upper"), str(layer / "work")))
        mounts += [("read-only", str(self.project / name), str(self.files / name)) for name in self.record.read_only]
        mounts = [mount for mount in mounts if os.path.exists(mount[1]) and _is_real(mount[2])]
        if self.record.repository:
            mounts.append(("bind", str(self.folder / "git"), self.record.repository))
        return [*mounts, ("bind", str(self.files), str(self.project))]

    def size(self) -> int:
        """Return the bytes of its files."""
        total = 0
        for folder, _, names in os.walk(self.folder):
            for name in names:
                with suppress(OSError):
                    total += os.lstat(os.path.join(folder, name)).st_size
        return total


def find_draft(project: Path, name: str, *, may_be_new: bool = False) -> Draft:
    """Return one of a project's drafts. Raises a `UsageError` if there is none, or its record cannot be read."""
    if is_too_broad(project):
        raise UsageError(f"{project} is not a project, so it has no drafts. Start pygent in a project's folder.")
    if not _NAME.fullmatch(name):
        raise UsageError(f'"{name[:80]}" cannot name a draft. Use up to 60 letters, digits, "-" and "_".')
    draft = Draft(project, drafts_folder(project) / name)
    path = draft.folder / "draft.json"
    if not (may_be_new or draft.folder.exists()):
        raise UsageError(f'This project has no draft "{name}".{did_you_mean(name, draft_names(project))}')
    if path.exists():
        try:
            draft.record = DraftRecord.model_validate(json.loads(read_text(path)))
        except ValueError:
            raise UsageError(
                f"{path} is damaged, or from a newer pygent. Upgrade, or take your work from {draft.files}."
            ) from None
    return draft


def draft_names(project: Path) -> list[str]:
    """Return the names of a project's drafts."""
    return sorted(path.name for path in drafts_folder(project).glob("*") if _NAME.fullmatch(path.name))


def reserve_name(project: Path, task: str) -> str:
    """Return a name that no draft has, made of a task's first words."""
    words = [word for word in re.findall(r"[a-z0-9]+", task.lower()) if word not in _FILLER]
    name = stem = "-".join(words[:3])[:30].strip("-") or "draft"
    while True:
        with suppress(FileExistsError):
            find_draft(project, name, may_be_new=True).folder.mkdir(mode=0o700, parents=True)
            return name
        name = f"{stem}-{secrets.token_hex(2)}"


def _is_real(path: str) -> bool:
    return os.path.exists(path) and os.path.realpath(path) == path
