"""Git is part of a turn, and undo never drops the user's commits or published ones."""

import re

import pytest

from pygent.testing import call
from pygent.workspace.undo import pruning
from pygent.workspace.undo.review import diff_of, for_review
from tests.support.undo import by_hand, git_state, history, init_repository, notices, sh, tree

COMMIT = "echo agent > agent.txt; git add agent.txt; git commit -qm agent"
USER_COMMITS = "echo mine > mine.txt; git add mine.txt; git commit -qm mine"


@pytest.fixture
def repository(project):
    """`main` and `other` conflict in a.txt."""
    init_repository(project)
    by_hand(
        project,
        """set -e
        echo one | tee a.txt > b.txt; git add .; git commit -qm one; git tag -am first v0
        git switch -qc other; echo other > a.txt; git commit -qam other
        git switch -q main; echo main > a.txt; git commit -qam main
        """,
    )
    return project


@pytest.fixture
def remote(repository, tmp_path):
    by_hand(repository, f"git clone -q --bare . {tmp_path}/remote; git remote add origin {tmp_path}/remote")
    by_hand(repository, "git fetch -q; git branch -qu origin/main")
    return tmp_path / "remote"


def everything(project, folder="."):
    return tree(project.root), git_state(project, folder)


def subjects(project, revision="HEAD"):
    return project.git("log", "--format=%s", revision).split()


async def assert_exact(project, line, folder="."):
    before = everything(project, folder)
    await project.run(sh(line))
    after = everything(project, folder)
    assert after[1] != before[1]
    for operation, expected in (("undo", before), ("redo", after), ("undo", before)):
        report = getattr(history(project), operation)()
        assert report.complete, report
        assert everything(project, folder) == expected, report


@pytest.mark.parametrize(
    ("setup", "line"),
    [
        ("", COMMIT),
        ("", f"git switch -qc fix; {COMMIT}; git tag v1"),
        ("", "git commit -q --amend -m amended"),
        ("echo mine > b.txt; git add b.txt; echo more >> b.txt", "git reset -q --hard HEAD~"),
        ("", "git branch -D other; git tag -d v0"),
        ("", "git branch -m main main/renamed"),
        ("", "git switch -q --detach other"),
        ("", "git switch -q --orphan empty"),
        ("echo x > new.txt", "git add -N new.txt; git update-index --skip-worktree a.txt"),
        ("", "git rm -q --cached a.txt; git update-index --chmod=+x b.txt"),
        ("echo mine > b.txt; echo x > new.txt", "git stash -qu"),
        ("for n in 1 2 3; do echo $n > b.txt; git stash push -qm $n; done", "git stash drop -q stash@{1}"),
        ("for n in 1 2; do echo $n > b.txt; git stash push -qm $n; done", "git stash pop -q; git stash clear"),
        ("", "git merge other"),
        ("", "git rebase other"),
        ("", "git cherry-pick other v0"),
        ("", "git revert -n HEAD"),
        ("", "git bisect start main v0"),
        ("git merge other", "git merge --abort"),
        ("git rebase other", "echo both > a.txt; git add a.txt; git rebase --continue"),
        ("", "git pack-refs --all; git branch -f other main"),
    ],
)
async def test_undo_and_redo_of_git_work_are_exact(repository, setup, line):
    by_hand(repository, setup, check=False)
    await assert_exact(repository, line)


async def test_the_first_commit_of_a_repository_is_undone(project):
    init_repository(project)
    await assert_exact(project, COMMIT)


async def test_a_rebase_that_undo_brought_back_can_be_continued(repository):
    by_hand(repository, "git rebase other", check=False)
    await repository.run(sh("git rebase --abort"))
    history(repository).undo()
    by_hand(repository, "echo both > a.txt; git add a.txt; git rebase --continue")
    assert subjects(repository, "main") == ["main", "other", "one"]


async def test_the_next_commit_after_an_undone_merge_is_no_merge(repository):
    await repository.run(sh("git merge other"))
    history(repository).undo()
    by_hand(repository, USER_COMMITS)
    assert subjects(repository) == ["mine", "main", "one"]


async def test_undo_of_a_commit_leaves_the_fix_of_the_turn_before(repository):
    await repository.run(sh("echo fixed > a.txt"))
    run = await repository.run(call("git", args=["commit", "-am", "fix"]))
    commit = repository.git("rev-parse", "--short=7", "HEAD").strip()
    assert f"committed {commit} on main" in run.result.record
    history(repository).undo()
    assert (subjects(repository), repository.read("a.txt")) == (["main", "one"], b"fixed\n")


async def test_git_work_is_shown_for_review_and_can_be_reverted_alone(repository):
    run = await repository.run(sh(f"git switch -qc fix; {COMMIT}"))
    past, session = history(repository), repository.agent().store.read(run.result.session_id)
    work = for_review(past.applied_changes({entry.id for entry in session.entries}))["[git]"]
    assert re.fullmatch(r"switched to fix\ncommitted (\w+) on fix\n\+ \1 agent\n", diff_of(past.store.contents, work))
    past.revert(work, "git")
    assert by_hand(repository, "git status -sb -- ':!.pygent'") == "## main\n?? agent.txt\n"


async def test_reverting_git_work_alone_keeps_a_stash_that_holds_the_users_changes(repository):
    repository.write("b.txt", "mine\n")
    run = await repository.run(sh("git stash -q; git tag v1"))
    past, session = history(repository), repository.agent().store.read(run.result.session_id)
    work = for_review(past.applied_changes({entry.id for entry in session.entries}))["[git]"]
    assert "The stash stays" in str(past.revert(work, "git"))
    assert by_hand(repository, "git tag; git show stash:b.txt") == "v0\nmine\n"
    past.undo()
    assert by_hand(repository, "git stash list; cat b.txt") == "mine\n"


async def test_a_stash_is_kept_while_what_was_staged_in_it_cannot_be_restored(repository):
    by_hand(repository, "echo mine > b.txt; git add b.txt; echo one > b.txt")
    await repository.run(sh("git stash -q"))
    repository.git("switch", "-q", "other")
    history(repository).undo()
    assert repository.git("show", "stash^2:b.txt") == "mine\n"


@pytest.mark.parametrize("force", [False, True])
async def test_a_branch_that_the_user_committed_on_is_kept_and_the_advice_works(repository, force):
    await repository.run(sh(COMMIT))
    by_hand(repository, USER_COMMITS)
    report = str(history(repository).undo(force=force))
    assert "branch main (you have committed on it since)" in report
    assert subjects(repository)[:2] == ["mine", "agent"]
    assert (repository.root / "agent.txt").exists() is not force
    by_hand(repository, re.search("git revert .*", report)[0])
    assert list(tree(repository.root).keys() - {"a.txt", "b.txt"}) == ["mine.txt"]


@pytest.mark.parametrize("kind", ["branch", "tag"])
async def test_the_agents_backup_of_a_rewritten_branch_stays_while_that_branch_does(repository, kind):
    await repository.run(sh(f"git {kind} backup; git commit -q --amend -m amended; git {kind} spare"))
    by_hand(repository, USER_COMMITS)
    assert f"{kind} backup (it has earlier commits" in str(history(repository).undo())
    assert subjects(repository, "backup") == ["main", "one"]
    assert "spare" not in repository.git(kind)


async def test_a_pushed_commit_is_kept(repository, remote):
    await repository.run(sh(f"{COMMIT}; git push -q"))
    after = everything(repository)
    report = str(history(repository).undo())
    assert "branch main (pushed to origin/main)" in report
    assert "git revert" in report
    assert everything(repository) == after


async def test_a_pull_is_undone(repository, remote):
    by_hand(repository, f"git clone -q {remote} {remote}-2; cd {remote}-2; {USER_COMMITS}; git push -q")
    before = tree(repository.root)
    await repository.run(sh("git pull -q"))
    assert history(repository).undo().complete
    assert (tree(repository.root), subjects(repository)) == (before, ["main", "one"])


async def test_a_deleted_branch_comes_back_with_its_upstream(repository, remote):
    repository.git("branch", "-qu", "origin/other", "other")
    await repository.run(sh("git branch -D other"))
    history(repository).undo()
    assert repository.git("rev-parse", "--abbrev-ref", "other@{upstream}") == "origin/other\n"


async def test_what_the_user_staged_and_stashed_since_stays(repository):
    await repository.run(sh("echo agent > a.txt; git stash push -qm agent; echo x > new.txt; git add new.txt"))
    by_hand(repository, "echo 1 > b.txt; git stash push -qm mine b.txt; echo 2 > b.txt; git add b.txt")
    assert history(repository).undo().complete
    assert repository.git("stash", "list", "--format=%gs") == "On main: mine\n"
    assert by_hand(repository, "git status -s -- ':!.pygent'") == "M  b.txt\n"


async def test_a_restored_file_does_not_push_the_users_folder_out_of_the_index(repository):
    await repository.run(sh("git rm -q b.txt"))
    by_hand(repository, "mkdir b.txt; echo mine > b.txt/mine; git add b.txt")
    history(repository).undo()
    assert repository.git("show", ":b.txt/mine") == "mine\n"


async def test_head_stays_where_the_user_has_switched_since(repository):
    await repository.run(sh(f"git switch -qc fix; {COMMIT}"))
    repository.git("switch", "-q", "other")
    assert "you have switched branches since" in str(history(repository).undo())
    assert by_hand(repository, "git status -sb -- ':!.pygent'") == "## other\n"


async def test_a_branch_that_another_worktree_has_checked_out_is_kept(repository, tmp_path):
    await repository.run(sh("git branch fix"))
    repository.git("worktree", "add", "-q", str(tmp_path / "second"), "fix")
    assert "checked out in another worktree" in str(history(repository).undo())
    assert subjects(repository, "fix") == ["main", "one"]


async def test_in_a_worktree_a_commit_in_the_main_checkout_is_not_the_agents(repository, tmp_path):
    repository.git("worktree", "add", "-q", str(tmp_path / "second"), "other")
    first, repository.root = repository.root, tmp_path.resolve() / "second"
    await assert_exact(repository, f"{COMMIT}; git merge main")
    await repository.run(sh(f"{COMMIT}; cd {first}; {USER_COMMITS}"))
    history(repository).undo()
    assert (subjects(repository)[0], subjects(repository, "main")[0]) == ("other", "mine")


async def test_a_commit_in_a_submodule_is_undone_and_a_deleted_one_comes_back(repository, remote):
    by_hand(repository, f"git submodule -q add {remote} lib; git commit -qm lib")
    await assert_exact(repository, f"cd lib; {COMMIT}; cd ..; git commit -qam bump", "lib")
    before = git_state(repository, "lib")
    await assert_exact(repository, "rm -rf lib")
    assert git_state(repository, "lib") == before


async def test_a_project_inside_a_repository_has_its_commits_undone(repository):
    repository.root = repository.write("server/app.py", "").parent
    await assert_exact(repository, COMMIT)


async def test_commits_survive_gc_until_their_turn_is_pruned(repository):
    collect = "git reflog expire --expire=now --all; git gc -q --prune=now"
    await repository.run(sh(f"git branch -D other; {COMMIT}"))
    commit = repository.git("rev-parse", "HEAD")
    by_hand(repository, collect)
    history(repository).undo()
    assert subjects(repository, "other") == ["other", "one"]
    by_hand(repository, collect)
    history(repository).redo()
    assert repository.git("rev-parse", "HEAD") == commit
    pruning.prune(history(repository, undo_keep_days=1e-9).store)
    assert repository.git("for-each-ref", "refs/pygent") == ""


async def test_an_ordinary_commit_adds_no_ref(repository):
    await repository.run(sh(COMMIT))
    assert repository.git("for-each-ref", "refs/pygent") == ""


async def test_undo_and_redo_run_no_hook_filter_or_monitor(repository):
    await repository.run(sh(f"git switch -qc fix; {COMMIT}; echo x > a.txt; git stash -q"))
    script = f"#!/bin/sh\necho $0 >> {repository.home}/ran\n"
    for name in ("reference-transaction", "post-index-change", "post-checkout", "program"):
        repository.write(f".git/hooks/{name}", script).chmod(0o755)
    repository.write(".git/info/attributes", "* filter=spy\n")
    for key in ("filter.spy.clean", "filter.spy.smudge", "core.fsmonitor"):
        repository.git("config", key, ".git/hooks/program")
    assert history(repository).undo().complete
    assert history(repository).redo().complete
    assert not (repository.home / "ran").exists()


async def test_a_locked_index_fails_the_undo_and_the_next_one_finishes_it(repository):
    before = everything(repository)
    await repository.run(sh(COMMIT))
    lock = repository.write(".git/index.lock", "")
    assert "index.lock" in str(history(repository).undo())
    assert subjects(repository)[0] == "agent"
    lock.unlink()
    history(repository).undo()
    assert everything(repository) == before


@pytest.mark.parametrize("line", ["rm -r .git/objects", "rm .git/HEAD", "echo junk > .git/index"])
async def test_a_repository_that_a_command_broke_is_named(repository, line):
    assert "git can no longer read the repository" in notices(await repository.run(sh(line)))
    assert list(history(repository).undo().plan.uncovered) == ["HEAD and the index"]


async def test_the_model_is_told_of_undone_git_work(repository):
    session = (await repository.run(sh("git tag v1"))).result.session_id
    history(repository).undo()
    messages = (await repository.run(resume=session)).requests[-1].messages
    assert any("undid your changes to tag v1" in message.text for message in messages)
