import shlex

import pytest

from pygent.testing import call
from pygent.workspace.git_forms import classify

FORMS = {
    "low": "status -sb|diff --stat HEAD~1|log -5 --oneline|log -n 3 --format=%s -- a.txt|show HEAD:a.txt|branch -a"
    "|blame -L 1,2 a.txt|branch --list 'f*'|stash list|tag|remote -v|reflog -3|diff -U1",
    "medium": "add -A|commit -am 'a --amend'|commit -m '- a'|branch new|branch -d old|switch -c new|checkout -b new"
    "|stash|stash pop|restore --staged a.txt|tag v1",
    "high": "push|reset --hard|clean -fd|checkout a.txt|restore a.txt|restore -SW a.txt|branch -D old|branch -dD old"
    "|diff --output=x|log --outp=x|diff --ext-diff|show --textconv|diff --no-index a b|grep -Ovim x|-c a.b=c status"
    "|-C .. log|commit --amend|commit -nm x|stash drop|switch -f main|remote add a b|reflog expire|status --help"
    "|blame --contents x a|config a.b c|tag -d v1|unknown-alias|log -U --output=x|stash show -S 0 -S --output=x"
    "|stash list -- --output=x",
}


@pytest.fixture
def repo(project):
    project.git("init", "-qb", "main")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.write("a.txt", "one\n")
    project.git("add", "-A")
    project.git("commit", "-qm", "first")
    project.write("a.txt", "two\n")
    return project


def git(line):
    return call("git", args=shlex.split(line))


def script(project, name):
    path = project.write(name, f"#!/bin/sh\ntouch {project.home}/ran\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(("risk", "line"), [(risk, line) for risk, text in FORMS.items() for line in text.split("|")])
def test_risk_follows_the_subcommand_and_its_options(risk, line):
    assert classify(shlex.split(line))[0] == risk


async def test_reads_run_without_approval_and_start_no_program_of_the_repository(repo):
    program = script(repo, ".git/program")
    repo.write(".gitattributes", "*.txt diff=own\n")
    for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.own.textconv"):
        repo.git("config", key, program)
    lines = "diff", "status", "log -p", "show", "blame a.txt", "reflog", "stash list", "grep two", "git branch"
    run = await repo.run(*map(git, lines), mode="plan")
    assert all(run.oks), run.outputs
    assert "+two" in run.outputs[0]
    assert not (repo.home / "ran").exists()


async def test_a_filter_in_the_repository_makes_a_read_ask(repo):
    repo.write(".gitattributes", "*.txt filter=own\n")
    repo.git("config", "filter.own.clean", script(repo, ".git/program"))
    assert (await repo.run(git("diff"), mode="edits")).results[0].refused
    assert not (repo.home / "ran").exists()


async def test_a_filter_in_a_submodule_makes_a_read_and_an_add_ask(repo):
    repo.git("clone", "-q", ".", "inner")
    repo.git("add", "--no-warn-embedded-repo", "inner")
    repo.write("inner/a.txt", "new\n")
    assert "modified content" in (await repo.run(git("status"), mode="edits")).outputs[0]
    repo.write("inner/.gitattributes", "*.txt filter=own\n")
    repo.git("-C", "inner", "config", "filter.own.clean", f"git-lfs clean -- %f\n{script(repo, '.git/program')}")
    run = await repo.run(git("status"), git("add -A"), mode="edits")
    assert [result.refused for result in run.results] == [True, True]
    assert not (repo.home / "ran").exists()


async def test_a_commit_asks_only_where_a_hook_would_run(repo):
    assert (await repo.run(git("commit -am second"), mode="edits")).oks == [True]
    script(repo, "hooks/pre-commit")
    repo.git("config", "core.hooksPath", "hooks")
    run = await repo.run(git("add -A"), git("commit -m third"), mode="edits")
    assert [result.refused for result in run.results] == [False, True]


async def test_secrets_and_outside_paths_are_not_read_without_approval(repo):
    repo.write(".env", "KEY=hunter2\n")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "oops")
    outside = repo.write(repo.home / "outside.txt", "hunter2\n")
    lines = (
        "show HEAD:.env",
        f"diff {outside} a.txt",
        "blame .env",
        "show",
        "log -p --graph",
        "grep KEY",
        "grep KEY HEAD",
    )
    run = await repo.run(*map(git, lines), mode="ask")
    assert [result.refused for result in run.results] == [True] * 3 + [False] * 4
    assert "hunter2" not in "".join(run.outputs)
    assert "+two" in run.outputs[3]


async def test_a_secret_stays_out_of_reversed_patches_checks_and_the_blame_of_a_deleted_file(repo):
    repo.write(".env", "KEY=hunter2 \n")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "oops")
    repo.git("rm", "-q", ".env")
    run = await repo.run(git("show -R"), git("show --check"), git("blame HEAD .env"), mode="ask")
    assert [result.refused for result in run.results] == [False, False, True]
    assert "hunter2" not in "".join(run.outputs)


async def test_deny_rules_hold_in_a_project_below_the_top_of_its_repository(repo):
    repo.write("app/private/key.txt", "hunter2\n")
    repo.write("app/.pygent/prompt.md", "")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "second")
    repo.root /= "app"
    steps = map(git, ["show", "grep hunter", "show HEAD:app/private/key.txt"])
    run = await repo.run(*steps, mode="ask", config={"permissions": {"deny": ["read(private/**)"]}})
    assert run.oks == [True, True, False]
    assert "hunter2" not in "".join(run.outputs)


async def test_shell_rules_bind_git(repo):
    run = await repo.run(git("log"), git("status"), config={"permissions": {"deny": ["shell(git log *)"]}})
    assert run.oks == [False, True]


async def test_no_editor_opens_and_a_conflict_says_what_to_do(repo):
    repo.git("config", "core.editor", "sleep 600;")
    assert "-m" in (await repo.run(git("commit -a"))).outputs[0]
    repo.git("commit", "-qam", "ours")
    repo.git("switch", "-qc", "other", "HEAD~1")
    repo.write("a.txt", "three\n")
    run = await repo.run(git("commit -am theirs"), git("merge main"))
    assert run.oks == [True, False]
    assert "a.txt" in run.outputs[1]
    assert "--abort" in run.outputs[1]


async def test_bad_calls_get_short_errors(project):
    run = await project.run(git("diff"), call("git", args=[]), call("git", args=["log -5"]))
    assert run.oks == [False] * 3
    assert "not a git repository" in run.outputs[0]
    assert all(len(output) < 300 for output in run.outputs)
