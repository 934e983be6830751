import pytest

from pygent.errors import UsageError
from pygent.testing import call
from pygent.workspace.worktree import add_worktree
from tests.support.inline import pygent


def commit(project):
    project.write("sub/a.txt", "one")
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "One")


def test_each_worktree_has_its_own_branch_and_no_hook_runs(project):
    commit(project)
    project.write(".git/hooks/post-checkout", f"#!/bin/sh\ntouch {project.root}/hooked").chmod(0o755)
    first, second = add_worktree(project.root), add_worktree(project.root / "sub")
    assert first.branch != second.branch
    assert (second.project / "a.txt").read_text() == "one"
    assert project.git("status", "--porcelain") == ""


def test_it_needs_a_repository_with_a_commit(project):
    with pytest.raises(UsageError, match="git init"):
        add_worktree(project.root)
    project.git("init", "-q")
    with pytest.raises(UsageError, match="needs a commit"):
        add_worktree(project.root)


def test_the_flag_keeps_the_work_out_of_the_checkout(project, server):
    commit(project)
    server.steps = [call("create_file", path="new.txt", content="x")]
    done = pygent("--worktree", "-p", "Go", "--mode", "edits", *server.flags)
    [made] = project.root.with_name(f"{project.root.name}.worktrees").glob("*/new.txt")
    assert str(made.parent) in done.stderr
    assert project.git("status", "--porcelain") == ""
    assert pygent("--worktree", "--continue", "-p", "Go", *server.flags).returncode == 2
    assert "for the app and -p" in pygent("--worktree", "acp").stderr


@pytest.mark.parametrize("backend", ["json", "sqlite"])
def test_a_session_outlives_its_worktree(project, server, backend):
    commit(project)
    project.user_config(f'[storage]\nbackend = "{backend}"\n')
    pygent("--worktree", "-p", "The word is heron.", *server.flags)
    [worktree] = project.root.with_name(f"{project.root.name}.worktrees").iterdir()
    project.git("worktree", "remove", str(worktree))
    assert pygent("--continue", "-p", "Which word?", *server.flags).returncode == 0
    assert "heron" in str(server.requests[-1])


def test_a_worktree_has_its_submodules(project):
    commit(project)
    library = project.home / "library"
    project.git("clone", "-q", ".", str(library))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/lib")
    project.git("commit", "-qm", "Two")
    path = add_worktree(project.root).path
    assert (path / "vendor/lib/sub/a.txt").read_text() == "one"
    assert project.git("-C", str(path), "status", "--porcelain") == ""
