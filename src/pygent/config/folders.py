"""The locations of the project, the user's config and pygent's state."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod")
WORKTREES = "worktrees"  # In a project's state: a symlink to each `--worktree` checkout, named as its state is.
DRAFT_VARIABLE = "PYGENT_DRAFT"
# For a draft that this process has entered, by its root: a path at which the real project can still be reached.
REAL_PROJECTS: dict[Path, Path] = {}


def config_folder() -> Path:
    """The user's own config folder. It is under `~/.config` on macOS too, as with other terminal tools."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "pygent"


def state_folder() -> Path:
    """The folder for pygent's state, outside any repository. It is created if possible, private to the user."""
    from platformdirs import user_state_path

    folder = user_state_path("pygent")
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def project_state(root: Path) -> Path:
    """One project's subfolder of the state folder, created if missing. A draft shares its project's.

    If that cannot be written, a temporary folder takes its place until the process ends.
    """
    draft = draft_folder(root)
    folder = state_folder() / "projects" / (draft.parent.name if draft else _project_key(root))
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else Path(_stand_in(folder).name)


@cache
def _stand_in(folder: Path) -> "TemporaryDirectory[str]":
    import shutil
    from tempfile import TemporaryDirectory

    temporary = TemporaryDirectory(prefix="pygent-state-")
    with suppress(OSError):
        for record in folder.glob("*.json"):  # The user's trust and rules still apply.
            shutil.copy(record, temporary.name)
    return temporary


def drafts_folder(root: Path) -> Path:
    """The folder of a project's drafts. It is not in the state folder, which commands and file tools cannot reach."""
    from platformdirs import user_data_path

    return user_data_path("pygent-drafts").resolve() / _project_key(root)


def draft_folder(root: Path) -> Path | None:
    """The folder of the draft that appears at `root`, or whose copy `root` is."""
    if root.name == "files" and root.parent.parent.parent.name == "pygent-drafts":
        return root.parent
    folder = Path(os.environ.get(DRAFT_VARIABLE, ""))
    return folder if folder.parent.name == _project_key(root) else None


def _project_key(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def is_too_broad(folder: Path) -> bool:
    """Whether a folder is the home folder or `/`, which are never a project."""
    return folder in (Path.home().resolve(), Path(folder.anchor))


def find_root(start: Path) -> Path:
    """Find the project's root: the nearest parent with `.git` or `.pygent`, else with a manifest, else `start`."""
    start = start.resolve()
    candidates = [folder for folder in (start, *start.parents) if not is_too_broad(folder)]
    for markers in ((".git", ".pygent"), MANIFESTS):
        for folder in candidates:
            if any(os.path.lexists(folder / marker) for marker in markers):
                return folder
    return start
