import shlex

import pytest

from pygent.testing import call
from tests.support.sandbox import rules, shell, user

COMMIT = "git add -A && git commit -qm"


def subjects(project, *args):
    return project.git("log", "--format=%s", *args).split()


def is_sound(project):
    return not project.git("fsck", "--no-dangling", "--no-progress") and not project.git("status", "--porcelain")


def with_submodule(project):
    project.git("clone", "-q", ".", str(project.home / "library"))
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(project.home / "library"), "lib")
    project.git("commit", "-qm", "library")


async def test_everyday_git_works(boxed, either_user):
    lines = [
        f"git switch -qc fix/it && echo two > b.txt && {COMMIT} second && git tag -a v1 -m v1",
        f"git switch -q main && echo three > c.txt && {COMMIT} third",
        "echo changed > a.txt && git stash -q && git rebase -q fix/it && git stash pop -q",
        "git commit -qa --amend -m fourth && git branch -d fix/it && git gc -q",
    ]
    run = await boxed.run(*map(shell, lines), mode="auto")
    assert run.oks == [True] * 4, run.outputs
    assert not any("kept" in output for output in run.outputs), run.outputs
    assert subjects(boxed) == ["fourth", "second", "first"]
    assert (boxed.git("branch", "--format=%(refname:short)"), boxed.git("stash", "list")) == ("main\n", "")
    assert is_sound(boxed)


async def test_a_conflict_lasts_between_commands_and_the_user_can_finish_it(boxed):
    diverge = (
        f"git switch -qc other && echo a > a.txt && {COMMIT} a && git switch -q main && echo b > a.txt && {COMMIT} b"
    )
    run = await boxed.run(shell(diverge), shell("git rebase other"), shell("echo c > a.txt; git add ."), mode="auto")
    assert run.oks == [True, False, True]
    boxed.git("-c", "core.editor=true", "rebase", "--continue")
    assert subjects(boxed) == ["b", "a", "first"]


async def test_commands_see_what_git_did_outside_and_undo_takes_their_commit_back(boxed):
    steps = shell("echo two > a.txt"), call("git", args=["commit", "-am", "outside"]), "Done."
    async with boxed.agent(*steps, shell(f"echo three > a.txt && {COMMIT} inside"), mode="auto") as agent:
        await agent.execute_task("First.")
        await agent.execute_task("Second.")
        assert subjects(boxed) == ["inside", "outside", "first"]
        await agent.undo()
    assert (subjects(boxed), boxed.read("a.txt")) == (["outside", "first"], b"two\n")


async def test_the_git_tool_runs_hooks_inside_and_asks_for_what_needs_the_outside(boxed):
    boxed.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch ran ~/outside\nexit 0\n").chmod(0o755)
    asked = user(False)
    steps = call("git", args=["commit", "--allow-empty", "-m", "second"]), call("git", args=["config", "a.b", "c"])
    run = await boxed.run(*steps, mode="auto", approval_callback=asked)
    assert (run.oks, subjects(boxed)[0], asked.requests[0].leaves_sandbox) == ([True, False], "second", True)
    assert ((boxed.root / "ran").exists(), (boxed.home / "outside").exists()) == (True, False)


@pytest.mark.parametrize(
    "line",
    [
        "git config core.fsmonitor ./run",
        "echo '[core] pager = ./run' >> .git/config",
        "touch .git/hooks/pre-commit",
        "echo /tmp > .git/commondir; touch .git/config.worktree .git/CONFIG",
        "echo '* filter=run' > .git/info/attributes",
        "echo /tmp > .git/objects/info/alternates",
        "rm -rf .git",
        "echo damaged > .git/HEAD",
        "echo damaged > .git/index",
        "rm .git/HEAD; ln -s ~/.gitconfig .git/HEAD",
        "git update-ref refs/pygent/undo/x HEAD; git update-ref refs/replace/$(git rev-parse HEAD) HEAD",
        "git reflog expire --expire=now --all; git prune",
        "mkdir .git/objects/00 && echo x > .git/objects/00/$(printf %038d 1)",
        "git init -q inner && git -C inner commit -q --allow-empty -m x && git add inner; touch inner/x",
    ],
)
async def test_the_real_git_folder_is_left_as_it_was(boxed, line):
    def contents():
        files = (path for path in (boxed.root / ".git").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if "pygent" not in path.parts and path.name != "index"}

    before = contents()
    run = await boxed.run(shell(line), shell("git log --oneline"), mode="auto")
    assert run.oks[1], run.outputs
    assert contents() == before
    assert (boxed.git("ls-files"), boxed.git("for-each-ref", "refs/pygent/undo/x")) == ("a.txt\n", "")


async def test_a_rebase_left_for_the_user_runs_no_command(boxed):
    editor = shlex.quote("printf 'break\\nexec touch ran\\n' >")
    await boxed.run(shell(f"GIT_SEQUENCE_EDITOR={editor} git rebase -i HEAD"), mode="auto")
    assert (boxed.root / ".git/rebase-merge").exists()
    boxed.git("rebase", "--continue")
    assert not (boxed.root / "ran").exists()


async def test_hooks_and_config_that_live_in_the_project_are_read_only(boxed):
    boxed.write("tools/.husky/pre-commit", "mine")
    boxed.git("config", "core.hooksPath", "tools/.husky/_")
    boxed.git("config", "include.path", "../.gitconfig")
    lines = ["echo run > tools/.husky/pre-commit", "mv tools other", "echo '[a]' > .gitconfig", "touch tools/new"]
    assert (await boxed.run(*map(shell, lines), mode="auto")).oks == [False, False, False, True]
    assert not (boxed.root / ".gitconfig").exists()


async def test_a_submodule_takes_commits_and_keeps_its_config(boxed):
    with_submodule(boxed)
    lines = [
        f"cd lib && echo two > a.txt && {COMMIT} inner && cd .. && {COMMIT} outer",
        "git -C lib config core.fsmonitor ./run",
        "touch .git/modules/lib/hooks/pre-commit",
        "echo 'gitdir: ../mine' > lib/.git",
        "mv lib other",
    ]
    run = await boxed.run(*map(shell, lines), mode="auto")
    assert run.oks == [True, False, False, False, False], run.outputs
    assert (subjects(boxed)[0], boxed.git("-C", "lib", "log", "-1", "--format=%s")) == ("outer", "inner\n")
    assert is_sound(boxed)


async def test_a_submodule_that_is_not_checked_out_gets_no_repository(boxed):
    with_submodule(boxed)
    boxed.git("submodule", "-q", "deinit", "lib")
    assert (await boxed.run(shell("git init lib"), mode="auto")).oks == [False]


async def test_a_worktree_takes_commits_and_leaves_the_main_checkout_alone(boxed):
    main = boxed.root
    boxed.git("worktree", "add", "-qb", "side", str(boxed.home / "side"))
    boxed.root = boxed.home / "side"
    lines = [f"echo two > a.txt && {COMMIT} second", "git config a.b c", "echo > .git"]
    run = await boxed.run(*map(shell, lines), shell(f"echo 'ref: refs/heads/side' > {main}/.git/HEAD"), mode="auto")
    assert run.oks[:3] == [True, False, False], run.outputs
    assert (subjects(boxed)[0], (main / ".git/HEAD").read_text()) == ("second", "ref: refs/heads/main\n")
    assert is_sound(boxed)


async def test_a_nested_repository_can_be_moved_but_not_deleted(boxed):
    boxed.git("clone", "-q", ".", "tool")
    lines = ["mv tool tools", "git -C tools commit --allow-empty -qm second", "rm -rf tools"]
    assert (await boxed.run(*map(shell, lines), mode="auto")).oks == [True, True, False]
    assert boxed.git("-C", "tools", "log", "--format=%s").split() == ["second", "first"]


async def test_a_git_file_that_points_at_another_repository_opens_nothing(boxed):
    boxed.git("clone", "-q", ".", str(other := boxed.home / "other"))
    async with boxed.agent(
        shell(f"mkdir x && echo 'gitdir: {other}/.git' > x/.git"), "Done.", shell("git -C x branch made"), mode="auto"
    ) as agent:
        await agent.execute_task("First.")
        await agent.execute_task("Second.")
    assert "made" not in boxed.git("-C", str(other), "branch")


async def test_a_file_that_a_rule_hides_is_not_committed_as_deleted(boxed):
    boxed.write("private/notes", "mine")
    boxed.git("add", ".")
    boxed.git("commit", "-qm", "notes")
    line = shell(f"echo two > a.txt && {COMMIT} second")
    assert (await boxed.run(line, mode="auto", config=rules(deny=["read(private/**)"]))).oks == [True]
    assert boxed.git("ls-files", "-v") == "H a.txt\nH private/notes\n"
    assert is_sound(boxed)


async def test_the_users_commit_during_a_command_wins_and_the_model_is_told(boxed):
    steps = (
        shell("until [ -e go ]; do sleep 0.05; done; git commit --allow-empty -qm inside", background=True),
        call("git", args=["commit", "--allow-empty", "-m", "outside"]),
        call("create_file", path="go", content=""),
        call("background_output", id=1, wait=60),
    )
    run = await boxed.run(*steps, mode="auto")
    assert "also changed outside" in run.outputs[3]
    assert subjects(boxed) == ["outside", "first"]


@pytest.mark.parametrize(
    ("more", "is_kept"),
    [("true", True), ("git config core.fsmonitor ./run", False), ("touch .git/hooks/pre-commit", False)],
)
async def test_a_new_repository_is_kept_only_if_it_runs_nothing(boxed, more, is_kept):
    (boxed.root / ".git").rename(boxed.home / "old")
    run = await boxed.run(shell(f"git init -q && {COMMIT} first && {more}"), shell("git config a.b c"), mode="auto")
    assert ((boxed.root / ".git").exists(), "renamed" not in run.outputs[0], run.oks[1]) == (is_kept, is_kept, False)
