"""Moves this whole process into a draft, so that tools, hooks and servers all see it at the project's path."""

import os
import threading
from pathlib import Path

from pygent.config.folders import DRAFT_VARIABLE, REAL_PROJECTS, draft_folder
from pygent.errors import UsageError
from pygent.workspace import current_draft
from pygent.workspace.current_draft import CurrentDraft
from pygent.workspace.drafts import mounts
from pygent.workspace.drafts.copying import Support, create, probe
from pygent.workspace.drafts.draft import Draft


def enter(draft: Draft) -> Path:
    """Enter a draft, and return the folder to work in. Only the command line may call this, before it has threads.

    A new draft is copied in the background, so that the first request need not wait. Until then the project is
    read-only for this process.
    """
    if draft_folder(draft.project):
        raise UsageError("This is already a draft. Start other drafts from the project.")
    lock = draft.lock()
    support = probe(draft)
    if draft.record.is_complete and draft.record.is_mounted and support.obstacle:
        raise UsageError(f"{support.warning} So it cannot be continued, but `pygent drafts apply` still works.")
    if draft.record.is_complete and not draft.record.is_mounted:
        support = Support(support.obstacle or "it was made without mount namespaces")
    os.environ[DRAFT_VARIABLE] = str(draft.folder)
    current_draft.CURRENT = current = CurrentDraft(draft, lock)
    if support.obstacle:
        REAL_PROJECTS[draft.files] = draft.project
        current.copied.set_result([support.warning, *_copy_if_new(draft, support)])
        return draft.files

    descriptor = os.open(draft.project, os.O_RDONLY)  # No later mount hides what it leads to.
    REAL_PROJECTS[draft.project] = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
    mounts.enter_namespace()
    mounts.mount([("read-only", str(draft.project), str(draft.project))])
    is_new = not draft.record.is_complete
    threading.Thread(target=_copy_and_mount, args=(current, support)).start()  # It keeps the right to mount.
    mounts.drop_capabilities()
    if not is_new:
        current.copied.result()
    return draft.project


def _copy_if_new(draft: Draft, support: Support) -> list[str]:
    return [] if draft.record.is_complete else create(draft, support)


def _copy_and_mount(current: CurrentDraft, support: Support) -> None:
    try:
        notices = _copy_if_new(current.draft, support)
        mounts.mount(current.draft.mounts())
    except Exception as error:
        current.copied.set_exception(error)
    else:
        current.copied.set_result(notices)
