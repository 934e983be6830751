"""Drafts without an agent, and the conditions for tests that need namespaces."""

import os

import pytest

from pygent import Settings
from pygent.workspace.drafts import operations
from pygent.workspace.drafts.copying import Support, create, probe
from pygent.workspace.drafts.draft import find_draft


def new_draft(project, name="try", support=None):
    draft = find_draft(project.root, name, may_be_new=True)
    draft.lock().close()
    create(draft, support or Support())
    return draft


def apply(project, draft):
    return operations.apply(draft, Settings.load(project.root))


def require_namespaces(project, overlays=False):
    draft = find_draft(project.root, "probe", may_be_new=True)
    draft.lock().close()
    support = probe(draft)
    operations.discard(draft, force=True)
    if support.obstacle or (overlays and not support.has_overlays):
        pytest.skip(support.obstacle or "there are no overlays")


def tree(root):
    """Every path's mode, with a file's bytes or a link's target."""
    return {
        str(name): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in root.rglob("*")
        if (name := path.relative_to(root)).parts[0] not in (".git", ".pygent")
    }


def commit_all(project):
    if not (project.root / ".git").exists():
        project.git("init", "-qb", "main")
        project.git("config", "user.name", "Test")
        project.git("config", "user.email", "test@example.invalid")
    project.git("add", "-A")
    project.git("commit", "-qm", "Work")
