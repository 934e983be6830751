"""Makes a draft's copy of the project."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pygent.errors import PygentError
from pygent.workspace.drafts import mounts
from pygent.workspace.drafts.base import open_base, stamp_of
from pygent.workspace.drafts.draft import Draft
from pygent.workspace.drafts.entries import SESSIONS, entry_from, walk
from pygent.workspace.drafts.regenerable import is_regenerable
from pygent.workspace.own_git import GitError, run_git
from pygent.workspace.undo.coverage import Coverage
from pygent.workspace.undo.states import lineage
from pygent.workspace.writing import remove_folder

# A smaller folder is copied: an overlay is a mount point, which commands can empty but not remove.
OVERLAY_FROM_FILES = 3000
OVERLAY_FROM_BYTES = 200 << 20
HUGE_FILES = 100_000
HUGE_BYTES = 1 << 30
SPARE_BYTES = 200 << 20
_COPY = ["cp", "-RPpc"] if sys.platform == "darwin" else ["cp", "-a", "--reflink=auto"]


@dataclass(frozen=True)
class Support:
    """What this system can do for drafts. `obstacle` says why there are no mount namespaces, if there are none."""

    obstacle: str = ""
    has_overlays: bool = False

    @property
    def warning(self) -> str:
        """What does not hold without mount namespaces."""
        return (
            f"The draft cannot appear at the project's path ({self.obstacle}). Whatever holds that path, such as a "
            "virtual environment, an editable install or an absolute link, still uses the original and can change it."
        )


def probe(draft: Draft) -> Support:
    """Try a namespace and an overlay in a child process, since a process cannot leave a namespace that is no use."""
    if sys.platform != "linux":
        return Support("this system has no mount namespaces")
    with tempfile.TemporaryDirectory(dir=draft.folder) as scratch:
        layers = [tempfile.mkdtemp(dir=scratch) for _ in range(4)]
        for trial in ([("overlay", *layers)], []):
            done = subprocess.run(mounts.wrapper(trial), capture_output=True, text=True, check=False)
            if not done.returncode:
                return Support(has_overlays=bool(trial))
    fix = "on Ubuntu, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` allows them"
    return Support(f"mount namespaces are refused with “{done.stderr.strip()}”; {fix}")


def create(draft: Draft, support: Support) -> list[str]:
    """Copy the project as it is now, and return notices for the user. This blocks.

    Raises:
        PygentError: There is not enough free space.
    """
    record = draft.record
    for name in ("files", "git", "overlays"):  # What a crash during an earlier copy left.
        remove_folder(draft.folder / name)
    (draft.folder / "base.sqlite").unlink(missing_ok=True)
    record.is_mounted = not support.obstacle
    _check_space(draft, _survey(draft, support))
    problems = _copy(draft.project, draft.files, {*record.overlays, *record.read_only, SESSIONS})
    if record.repository:
        problems += _copy(Path(record.repository), draft.folder / "git", ())
    _prepare_mount_points(draft)
    left_out = {*record.regenerable, *record.read_only}
    with open_base(draft, draft.project) as base:
        paths = walk(draft.files, lambda name, _: name in left_out)
        base.start_from((name, stamp_of(found), entry_from(f"{draft.files}/{name}", found)) for name, found in paths)
    _note_commits(draft)
    record.is_complete = True
    draft.save()
    notices = [f"Some files could not be copied to the draft. {' '.join(problems[:3])}"] if problems else []
    if record.read_only:
        effect = "read-only in" if record.is_mounted else "left out of"
        notices.append(f"Too large to copy, and so {effect} the draft: {', '.join(record.read_only)}.")
    return notices


def _survey(draft: Draft, support: Support) -> int:
    """Decide what is copied, overlaid or read-only, and return the bytes that the draft needs."""
    project, record = draft.project, draft.record
    ignored: set[str] = set()
    tracked: set[str] = set()
    with suppress(GitError):
        names = run_git(project, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = {name.rstrip("/") for name in names.split("\0")}
        tracked = {step for name in run_git(project, "ls-files", "-z").split("\0") for step in lineage(name)}
        _find_repository(draft)
    coverage = Coverage(project)
    record.regenerable, record.overlays, record.read_only = [], [], []

    def is_left_out(name: str, is_folder: bool) -> bool:
        if name not in tracked and is_regenerable(coverage, name, is_folder=is_folder):
            record.regenerable.append(name)
            if is_folder and support.has_overlays and _exceeds(project / name, OVERLAY_FROM_FILES, OVERLAY_FROM_BYTES):
                record.overlays.append(name)
            return True
        if name in ignored and _exceeds(project / name, HUGE_FILES, HUGE_BYTES):
            record.read_only.append(name)
            return True
        return False

    sources = sum(status.st_size for _, status in walk(project, is_left_out))
    others = [*(set(record.regenerable) - set(record.overlays)), record.repository or ".git"]
    return 2 * sources + sum(_measure(project / name)[1] for name in others)  # The base holds the sources again.


def _find_repository(draft: Draft) -> None:
    """Note where git's data is. That of a linked worktree, or of a project in a subfolder, needs a copy of its own."""
    output = run_git(draft.project, "rev-parse", "--git-common-dir", "--git-dir")
    common, own = ((draft.project / line).resolve() for line in output.splitlines())
    if common.is_relative_to(draft.project):
        draft.record.git_folder = str("files" / own.relative_to(draft.project))
    else:
        draft.record.repository = str(common)
        draft.record.git_folder = str("git" / own.relative_to(common))


def _exceeds(path: Path, max_files: int, max_bytes: int) -> bool:
    count, size = _measure(path, max_files, max_bytes)
    return count > max_files or size > max_bytes


def _measure(path: Path, max_files: int = sys.maxsize, max_bytes: int = sys.maxsize) -> tuple[int, int]:
    """Return the number of files at a path and their bytes. Counting stops past either limit."""
    count = size = 0
    with suppress(OSError):
        size = path.lstat().st_size
        for _, status in () if path.is_symlink() else walk(path, lambda *_: False):
            count += 1
            size += status.st_size
            if count > max_files or size > max_bytes:
                break
    return count, size


def _check_space(draft: Draft, needed: int) -> None:
    free = shutil.disk_usage(draft.folder).free
    if needed + SPARE_BYTES > free:
        raise PygentError(
            f"A draft needs {(needed + SPARE_BYTES) >> 20:,} MB, and {draft.folder.parent} has {free >> 20:,} MB free. "
            "Discard old drafts, or set XDG_DATA_HOME to a larger disk."
        )


def _copy(source: Path, target: Path, left_out: Collection[str]) -> list[str]:
    """Copy a folder with `cp`, which clones where the file system can. Returns its complaints."""
    target.mkdir()
    problems = []
    whole = []
    for name in os.listdir(source):
        inner = [path.removeprefix(f"{name}/") for path in left_out if path.startswith(f"{name}/")]
        if inner and (source / name).is_dir() and not (source / name).is_symlink():
            problems += _copy(source / name, target / name, inner)
        elif name not in left_out:
            whole.append(f"./{name}")
    for start in range(0, len(whole), 1000):
        command = [*_COPY, *whole[start : start + 1000], str(target)]
        environment = {"PATH": os.defpath, "LC_ALL": "C"}
        done = subprocess.run(command, cwd=source, env=environment, capture_output=True, check=False)
        if b"No space left" in done.stderr or b"quota exceeded" in done.stderr:
            raise PygentError(f"The disk of {target} became full during the copy. Free some space, and try again.")
        problems += done.stderr.decode(errors="replace").splitlines()
    shutil.copymode(source, target)
    return problems


def _prepare_mount_points(draft: Draft) -> None:
    record = draft.record
    for number, name in enumerate(record.overlays):
        for folder in (draft.files / name, *(draft.folder / f"overlays/{number}/{part}" for part in ("upper", "work"))):
            folder.mkdir(parents=True)
    for name in record.read_only if record.is_mounted else ():
        if (draft.project / name).is_dir():
            (draft.files / name).mkdir()
        else:
            (draft.files / name).touch()
    if record.repository and not record.is_mounted and (draft.files / ".git").is_file():
        (draft.files / ".git").write_bytes(b"gitdir: %s\n" % os.fsencode(draft.folder / record.git_folder))


def _note_commits(draft: Draft) -> None:
    if draft.record.git_folder:
        with suppress(GitError):
            tips = run_git(
                draft.project, "rev-list", "--no-walk", "--branches", "--ignore-missing", "HEAD", "refs/stash"
            )
            draft.record.commits = tips.split()
