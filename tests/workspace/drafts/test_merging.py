"""Applying, updating and discarding drafts."""

import os
import shutil
from collections import namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pygent import Settings
from pygent.errors import PygentError
from pygent.workspace.drafts import copying, operations, review, writing
from pygent.workspace.drafts.draft import find_draft, reserve_name
from pygent.workspace.drafts.entries import MAX_MERGED_BYTES
from pygent.workspace.undo.history import History
from pygent.workspace.writing import remove_folder
from tests.support.drafts import apply, commit_all, new_draft, tree
from tests.support.inline import pygent

LINES = b"first\r\n" + b"caf\xe9\r\n" * 8 + b"last"


def undo(project):
    assert History(Settings.load(project.root)).undo().complete


def test_apply_is_exact_for_bytes_modes_and_links_and_one_undo_takes_it_back(project):
    for name in ("edit", "mode", "gone/deep/file", "to-folder", "to-link", "to-file/inside", os.fsdecode(b"odd\xff")):
        project.write(name, LINES)
    project.write("large", b"x" * (MAX_MERGED_BYTES + 1))
    before = tree(project.root)
    draft = new_draft(project)
    files = draft.files
    for name in ("edit", os.fsdecode(b"odd\xff")):
        (files / name).write_bytes(b"\0binary")
    (files / "large").write_bytes(b"y" * (MAX_MERGED_BYTES + 1))
    (files / "mode").chmod(0o750)
    for name in ("gone", "to-file"):
        shutil.rmtree(files / name)
    for name in ("to-folder", "to-link"):
        (files / name).unlink()
    (files / "to-folder/empty").mkdir(parents=True)
    (files / "to-link").symlink_to("/nowhere")
    (files / "to-file").write_text("now a file")
    assert tree(project.root) == before

    apply(project, draft)
    assert (tree(project.root), review.state_of(draft)) == (tree(files), "applied")
    undo(project)
    assert (tree(project.root), review.state_of(draft)) == (before, "ready")
    apply(project, draft)
    assert tree(project.root) == tree(files)


def test_a_draft_can_be_continued_and_applied_again_beside_the_users_edits(project):
    path = project.write("a", LINES)
    draft = new_draft(project)
    for word in (b"second", b"third"):
        (draft.files / "a").write_bytes(LINES.replace(b"first", word))
        path.write_bytes(path.read_bytes() + b"!")
        apply(project, draft)
    assert path.read_bytes() == LINES.replace(b"first", b"third") + b"!!"


@pytest.mark.parametrize("mine", ["edit", "delete", "link", "folder"])
def test_a_conflict_names_the_file_and_changes_nothing(project, mine):
    path = project.write("sub/a", "one\n")
    outside = project.write(project.home / "outside/a", "one\n")
    draft = new_draft(project)
    (draft.files / "sub/a").write_text("draft\n")
    (draft.files / "new").write_text("new\n")
    path.unlink()
    if mine == "edit":
        path.write_text("mine\n")
    elif mine == "folder":
        path.mkdir()
    elif mine == "link":
        path.parent.rmdir()
        path.parent.symlink_to(outside.parent)
    before = tree(project.root)
    done = pygent("drafts", "apply", "try")
    assert (done.returncode, "sub/a" in done.stderr) == (1, True)
    assert (tree(project.root), outside.read_text()) == (before, "one\n")
    assert "conflicts" in pygent("drafts", "list").stdout


def test_a_folder_that_the_draft_removed_keeps_the_users_new_file(project):
    project.write("old/a", "a")
    draft = new_draft(project)
    shutil.rmtree(draft.files / "old")
    project.write("old/mine", "mine")
    apply(project, draft)
    assert os.listdir(project.root / "old") == ["mine"]


def test_a_failure_in_the_middle_leaves_the_project_as_it_was(project, monkeypatch):
    for name in ("a", "b/c", "z"):
        project.write(name, "old")
    draft = new_draft(project)
    shutil.rmtree(draft.files / "b")
    for name in ("a", "b", "z"):
        (draft.files / name).write_text("new")
    before, put = tree(project.root), writing._put

    def fail_at_the_last(path, *rest):
        if path.name == "z":
            raise OSError(28, "No space left on device")
        put(path, *rest)

    monkeypatch.setattr(writing, "_put", fail_at_the_last)
    with pytest.raises(PygentError, match="No file was changed"):
        apply(project, draft)
    assert (tree(project.root), review.state_of(draft)) == (before, "ready")


def test_dependencies_are_not_applied_and_a_lock_file_is_named(project):
    project.write(".gitignore", "node_modules\ndist\n.env\n*.log\n")
    for name in ("node_modules/a.js", "dist/tracked.js", ".env", "server.log", "package-lock.json"):
        project.write(name, "old")
    commit_all(project)
    project.git("add", "-f", "dist")
    draft = new_draft(project)
    for name in ("node_modules/a.js", "dist/tracked.js", ".env", "server.log", "package-lock.json"):
        (draft.files / name).write_text("new")
    assert "package-lock.json changed" in apply(project, draft)
    changed = [name for name, (_, content) in tree(project.root).items() if content == b"new"]
    assert sorted(changed) == [".env", "dist/tracked.js", "package-lock.json"]


def test_an_update_leaves_conflicts_in_the_draft_which_must_be_resolved_before_an_apply(project):
    for name in ("text", "other", "binary"):
        project.write(name, "one\n")
    draft = new_draft(project)
    (draft.files / "text").write_text("draft\n")
    (draft.files / "binary").write_bytes(b"\0draft")
    for name in ("text", "other", "binary"):
        project.write(name, "mine\n")
    report = operations.update(draft, project.root)
    assert ("text has conflict markers" in report, "binary.draft" in report) == (True, True)
    assert (draft.files / "other").read_text() == "mine\n"
    with pytest.raises(operations.ConflictError, match="in text"):
        apply(project, draft)
    (draft.files / "text").write_text("both\n")
    apply(project, draft)
    assert [project.read(name) for name in ("text", "binary", "binary.draft")] == [b"both\n", b"mine\n", b"\0draft"]


def test_discarding_work_needs_force_and_follows_no_link(project):
    project.write("keep/a", "a")
    draft = new_draft(project)
    (draft.files / "link").symlink_to(project.root / "keep")
    (draft.files / "keep").chmod(0o500)
    done = pygent("drafts", "discard", "try")
    assert (done.returncode, "--force" in done.stderr, draft.files.exists()) == (1, True, True)
    with draft.lock():
        assert "open in another pygent" in pygent("drafts", "discard", "try", "--force").stderr
    assert pygent("drafts", "discard", "try", "--force").returncode == 0
    assert (draft.folder.exists(), project.read("keep/a")) == (False, b"a")


def test_commits_are_offered_as_a_branch(project):
    project.write("a", "one")
    commit_all(project)
    draft = new_draft(project)
    (draft.files / "a").write_text("two")
    project.git("-C", str(draft.files), "commit", "-qam", "Second")
    assert "1 commit, which `pygent drafts branch try`" in apply(project, draft)
    assert project.git("branch", "--format=%(refname:short)") == "main\n"
    assert "Second" in pygent("drafts", "branch", "try").stdout
    assert project.git("show", "pygent/try:a") == "two"


def test_a_commit_on_another_branch_is_work_too(project):
    project.write("a", "one")
    commit_all(project)
    draft = new_draft(project)
    assert operations.unapplied_work(draft) == ""
    for line in ("switch -qc side", "commit -qm Side --allow-empty", "switch -q main"):
        project.git("-C", str(draft.files), *line.split())
    assert "commits" in operations.unapplied_work(draft)


def test_a_draft_that_does_not_fit_is_refused_before_anything_is_copied(project, monkeypatch):
    project.write("a", "a")
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: namedtuple("Usage", "free")(5 << 20))
    with pytest.raises(PygentError, match="5 MB free"):
        new_draft(project)
    assert not find_draft(project.root, "try").files.exists()


def test_without_namespaces_a_linked_worktrees_draft_has_a_repository_of_its_own(project):
    project.write("a", "a")
    commit_all(project)
    project.git("worktree", "add", "-q", str(project.home / "linked"))
    project.root = project.home / "linked"
    draft = new_draft(project, support=copying.Support("none here"))
    project.git("-C", str(draft.files), "branch", "private")
    assert "private" not in project.git("branch")


@pytest.mark.parametrize(("name", "words"), [("../x", "cannot name a draft"), ("tyr", 'Did you mean "try"')])
def test_a_wrong_name_is_a_usage_error(project, name, words):
    new_draft(project)
    done = pygent("drafts", "diff", name)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_a_record_that_cannot_be_read_costs_only_its_draft(project):
    (new_draft(project, "newer").folder / "draft.json").write_text('{"version": 2}')
    new_draft(project, "fine")
    assert [line.split()[:2] for line in pygent("drafts", "list").stdout.splitlines()[1:]] == [
        ["fine", "no"],
        ["newer", "unreadable"],
    ]


def test_names_come_from_the_task_and_never_collide(project):
    first, second = (reserve_name(project.root, "Fix the /login page, please") for _ in range(2))
    assert (first, second.startswith("fix-login-page-")) == ("fix-login-page", True)


STEPS = st.lists(st.tuples(st.sampled_from(["a", "b", "a/x", "b/x", "a/x/y"]), st.sampled_from("flmd")), max_size=4)


def change(root, steps, text):
    for name, kind in steps:
        path = root / name
        if any(parent.is_symlink() or parent.is_file() for parent in path.parents):
            continue
        remove_folder(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        if kind != "d":
            path.parent.mkdir(parents=True, exist_ok=True)
            {"f": lambda: path.write_text(text), "l": lambda: path.symlink_to(text), "m": path.mkdir}[kind]()  # noqa: B023


@settings(max_examples=60)
@given(STEPS, STEPS, STEPS)
def test_an_apply_loses_nothing_of_either_side_or_changes_nothing(project, tmp_path_factory, start, drafted, mine):
    project.root = tmp_path_factory.mktemp("project")
    change(project.root, start, "start")
    draft = new_draft(project)
    change(draft.files, drafted, "drafted")
    change(project.root, mine, "mine")
    before = tree(project.root)
    try:
        apply(project, draft)
    except operations.ConflictError:
        assert mine
        assert tree(project.root) == before
    else:
        new = {name: state for name, state in tree(draft.files).items() if state[1] in (b"drafted", "drafted")}
        new |= {name: state for name, state in before.items() if state[1] in (b"mine", "mine")}
        assert new.items() <= tree(project.root).items()
