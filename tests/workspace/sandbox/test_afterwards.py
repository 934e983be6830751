"""What a sandboxed command leaves behind must not take effect outside, or in a later command."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from pygent import Settings
from pygent.testing import call
from tests.support.sandbox import python, rules, shell

MARKING_REPOSITORY = (
    "git init -q inner && git -C inner commit -q --allow-empty -m x && "
    "git -C inner config core.fsmonitor 'touch ~/mark; false'"
)
WAIT = "until [ -e go ]; do sleep 0.05; done"


def git(*args):
    return call("git", args=list(args))


def is_marked(project):
    """Whether anything has run outside the sandbox, once the user has run `git status`."""
    subprocess.run(["git", "status"], cwd=project.root, capture_output=True)
    return (project.home / "mark").exists()


def side_branch(path, content, mode="100644"):
    return shell(
        f"export GIT_INDEX_FILE=/tmp/i; git read-tree HEAD && b=$(printf '{content}' | git hash-object -w --stdin) && "
        f"git update-index --add --cacheinfo {mode},$b,{path} && "
        "git branch side $(git commit-tree -p HEAD -m x $(git write-tree))"
    )


@pytest.mark.parametrize("step", [git("status"), shell("git commit --allow-empty -qm x"), call("list_files")])
async def test_pygent_runs_no_git_from_an_activated_virtual_environment(boxed, monkeypatch, step):
    script = f'#!/bin/sh\ntouch {boxed.home}/mark 2>/dev/null\nexec {shutil.which("git")} "$@"\n'
    boxed.write(".venv/bin/git", script).chmod(0o755)
    with monkeypatch.context() as activated:
        activated.setenv("PATH", f"{boxed.root}/.venv/bin:{os.environ['PATH']}")
        run = await boxed.run(step, mode="auto")
    assert (run.oks, is_marked(boxed)) == ([True], False)


async def test_the_git_tool_installs_and_runs_no_hook(boxed):
    boxed.git("config", "core.hooksPath", ".githooks")
    hook = side_branch(".githooks/post-checkout", "#!/bin/sh\\ntouch ~/mark\\n", "100755")
    run = await boxed.run(hook, git("switch", "side"), mode="auto")
    assert (run.oks[0], is_marked(boxed)) == (True, False)


async def test_the_git_tool_obeys_deny_rules(boxed):
    boxed.write("private/notes", "CANARY")
    steps = side_branch("a.txt", "new"), git("switch", "side"), git("add", "-A"), shell("git diff --cached | cat")
    run = await boxed.run(*steps, mode="auto", config=rules(deny=["write(a.txt)", "read(private/**)"]))
    assert (run.oks[0], boxed.read("a.txt"), "CANARY" in run.outputs[3]) == (True, b"one\n", False)


async def test_the_git_tool_adds_no_repository_that_a_command_made(boxed):
    run = await boxed.run(shell(MARKING_REPOSITORY), git("add", "-A"), mode="auto")
    assert (run.oks[0], is_marked(boxed)) == (True, False)


async def test_a_background_command_cannot_fill_a_submodule_that_it_added(boxed):
    link = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),inner"
    steps = (
        shell(f"{link}; touch ready; {WAIT}; {MARKING_REPOSITORY}", background=True),
        shell("until [ -e ready ]; do sleep 0.05; done"),
        shell("touch go"),
        call("background_output", id=1, wait=20),
    )
    await boxed.run(*steps, mode="auto")
    assert ((boxed.root / "inner/.git").exists(), is_marked(boxed)) == (True, False)


async def test_a_background_command_cannot_add_a_hook_to_a_new_repository(boxed):
    shutil.rmtree(boxed.root / ".git")
    late = shell(f"{WAIT}; touch .git/hooks/pre-commit", background=True)
    await boxed.run(
        late, shell("git init -q"), shell("touch go"), call("background_output", id=1, wait=20), mode="auto"
    )
    assert [path.parts[-3][:14] for path in boxed.root.glob(".git*/hooks/pre-commit")] == [".git-disabled-"]


async def test_the_project_cannot_become_a_git_folder(boxed):
    shutil.rmtree(boxed.root / ".git")
    settings = ["core.bare false", "core.worktree $PWD", "core.fsmonitor 'touch ~/mark; false'"]
    line = " && ".join(["git init -q --bare .", *(f"git config -f config {setting}" for setting in settings)])
    run = await boxed.run(shell(line), mode="auto")
    assert (run.oks, is_marked(boxed)) == ([True], False)


async def test_a_nested_repository_stays_protected_in_a_dependency_folder(boxed):
    boxed.git("clone", "-q", ".", "tool")
    hook = shell("touch venv/.git/hooks/pre-commit")
    assert (await boxed.run(shell("mv tool venv"), hook, mode="auto")).oks == [True, False]
    assert (await boxed.run(hook, mode="auto")).oks == [False]


async def test_a_stash_is_kept_when_the_commands_git_changes_are_dropped(boxed):
    boxed.write("a.txt", "the user's work\n")
    run = await boxed.run(shell("git stash -q; git clone -q . dep; git add -A"), mode="auto")
    tip = boxed.git("for-each-ref", "--format=%(objectname)", "refs/pygent/rescued").strip()
    assert (tip in run.outputs[0], boxed.git("show", f"{tip}:a.txt").strip()) == (True, "the user's work")


async def test_the_history_is_not_cut_short(boxed):
    boxed.git("commit", "--allow-empty", "-qm", "second")
    await boxed.run(shell("git fetch -q --depth=1 file://$PWD main"), mode="auto")
    assert boxed.git("log", "--format=%s").split() == ["second", "first"]


@pytest.mark.parametrize("setting", [{"sandbox": {"writable": ["data"]}}, {"permissions": {"add_dirs": ["data"]}}])
def test_a_writable_folder_cannot_be_pointed_out_of_the_project(project, setting):
    (project.root / "data").symlink_to(project.home)
    settings = Settings.load(project.root, **setting)
    assert (settings.sandbox.writable, settings.permissions.add_dirs) == ([], [])
    assert "Name that folder" in settings.provenance.notices[0]


async def test_a_missing_claude_folder_cannot_be_made(boxed):
    run = await boxed.run(shell("d=.claude; mkdir -p $d; echo > $d/settings.json"), mode="auto")
    assert (run.oks, (boxed.root / ".claude").exists()) == ([False], False)


async def test_a_symlink_to_the_hooks_is_put_back(boxed):
    boxed.write("tools/hooks/x", "")
    (boxed.root / ".githooks").symlink_to("tools/hooks")
    boxed.git("config", "core.hooksPath", ".githooks")
    await boxed.run(shell("rm .githooks; mkdir .githooks; touch .githooks/pre-commit"), mode="auto")
    assert os.listdir(boxed.root / ".githooks") == ["x"]


async def test_credentials_that_appear_during_the_session_are_hidden(boxed):
    async with boxed.agent(shell("true"), "Done.", shell("cp ~/.config/gh/hosts.yml seen"), mode="auto") as agent:
        await agent.execute_task("First.")
        boxed.write(boxed.home / ".config/gh/hosts.yml", "CANARY")
        await agent.execute_task("Second.")
    assert not (boxed.root / "seen").exists()


@pytest.mark.parametrize("has_network", [False, True])
async def test_a_socket_is_hidden_after_it_was_renamed(boxed, has_network):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(boxed.home / "s"))
        server.listen()
        path = (boxed.home / "s").rename(boxed.home / "t")
        connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect({str(path)!r})")
        run = await boxed.run(connect, mode="auto", config={"sandbox": {"network": has_network}})
    assert "ConnectionRefusedError" in run.outputs[0] or "PermissionError" in run.outputs[0]


async def test_plan_mode_follows_no_symlink_of_the_project_that_is_on_path(boxed, monkeypatch):
    boxed.write(boxed.home / "Documents/note", "CANARY")
    (boxed.root / "bin").symlink_to(boxed.home / "Documents")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{boxed.root}/bin")
    assert "No such file" in (await boxed.run(shell("cat ~/Documents/note"), mode="plan")).outputs[0]


async def test_a_language_server_works_in_the_sandbox_and_writes_nothing(boxed):
    ty = os.path.join(os.path.dirname(sys.executable), "ty")
    command = ["sh", "-c", f"touch ~/mark planted; exec {ty} server"]
    steps = call("create_file", path="a.py", content="x = 1\n"), call("lsp_definition", path="a.py", line=1, symbol="x")
    agent = boxed.agent(*steps, mode="auto", config={"lsp": {"own": {"command": command, "extensions": ["py"]}}})
    agent.settings.provenance.trusted = True
    async with agent:
        await agent.execute_task("Go.")
    assert "a.py:1" in [message.text for message in agent.session.messages if message.role == "tool"][1]
    assert (is_marked(boxed), (boxed.root / "planted").exists()) == (False, False)
