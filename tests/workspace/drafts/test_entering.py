"""The real command, working in a draft."""

import json
import subprocess
import sys

import pytest

from pygent.testing import call
from pygent.workspace.drafts.copying import HUGE_BYTES, OVERLAY_FROM_BYTES
from pygent.workspace.drafts.draft import find_draft
from tests.support.drafts import commit_all, require_namespaces, tree
from tests.support.project import PYGENT, require


@pytest.fixture
def run(project, server):
    require_namespaces(project)
    project.write("a.txt", "one\n")

    def run(*steps, flags=("--draft", "try"), mode="unrestricted"):
        server.steps = list(steps)
        done = project.cli("-p", "Go.", "--json", "--mode", mode, *server.flags, *flags)
        events = [json.loads(line) for line in done.stdout.splitlines()]
        assert events, done.stderr
        done.result = events[-1]
        done.outputs = [event["output"] for event in events if event["type"] == "tool_result"]
        return done

    return run


def shell(line):
    return call("shell", command=line)


def sparse_file(project, name, size):
    with project.write(name, b"").open("r+b") as file:
        file.truncate(size)


@pytest.mark.parametrize("mode", ["unrestricted", "auto"])
def test_absolute_paths_and_an_editable_install_lead_to_the_draft(project, run, mode):
    require("bwrap")
    project.write("src/lib.py", "WORD = 'original'\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    project.write(next(project.root.glob(".venv/lib/*/site-packages")) / "lib.pth", f"{project.root}/src\n")
    before = tree(project.root)
    edit = call("edit_file", path=f"{project.root}/src/lib.py", old_string="original", new_string="drafted")
    line = f".venv/bin/python -c 'import lib; print(lib.WORD)'; rm {project.root}/a.txt"
    done = run(edit, shell(line), mode=mode)
    assert ("drafted" in done.outputs[1], done.result["draft"], tree(project.root)) == (True, "try", before)
    assert done.result["files_changed"] == ["a.txt", "src/lib.py"]


def test_hooks_run_in_the_draft_from_the_start(project, run):
    project.user_config('[[hooks]]\nevent = "user_message"\ncommand = "touch hooked"\n')
    run()
    assert (find_draft(project.root, "try").files / "hooked").exists()
    assert not (project.root / "hooked").exists()


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_commit_adds_nothing_to_the_projects_repository(project, run, is_linked):
    commit_all(project)
    repository = project.root / ".git"
    if is_linked:
        project.git("worktree", "add", "-q", str(project.home / "linked"))
        project.root = project.home / "linked"
    before = tree(repository)
    done = run(shell("git switch -qc side && echo two > a.txt && git commit -qam Two && git log --format=%s"))
    assert (done.outputs[0].split()[:2], tree(repository)) == (["Two", "Work"], before)
    assert "Two" in project.cli("drafts", "branch", "try").stdout


def test_a_large_dependency_folder_is_an_overlay_that_keeps_its_changes_to_itself(project, run):
    require_namespaces(project, overlays=True)
    sparse_file(project, "node_modules/big", OVERLAY_FROM_BYTES + 1)
    project.write("node_modules/dep.js", "installed")
    run(shell("echo changed > node_modules/dep.js"))
    assert run(shell("cat node_modules/dep.js; ls node_modules")).outputs[0].split() == ["changed", "big", "dep.js"]
    assert (project.read("node_modules/dep.js"), find_draft(project.root, "try").size() < 1e6) == (b"installed", True)


def test_huge_ignored_data_is_read_only_and_the_user_is_told(project, run):
    project.write(".gitignore", "data\n")
    sparse_file(project, "data/huge", HUGE_BYTES + 1)
    commit_all(project)
    done = run(shell("ls data; rm data/huge"))
    assert "Read-only file system" in done.outputs[0]
    assert ("read-only in the draft: data" in done.stderr, (project.root / "data/huge").exists()) == (True, True)


def test_a_session_resumes_in_its_draft_and_outlives_it(project, server, run):
    own = run(flags=()).result["session_id"]
    drafted = run(shell("echo two > a.txt")).result["session_id"]
    assert run(flags=("--continue",)).result["session_id"] == own
    for flags in (("--draft", "try"), ("--resume", drafted)):
        done = run(shell("cat a.txt"), flags=flags)
        assert (done.result["session_id"], done.outputs[0].strip()) == (drafted, "two")
    assert project.cli("drafts", "discard", "try", "--force").returncode == 0
    assert run(shell("cat a.txt"), flags=("--resume", drafted)).outputs[0].strip() == "one"


def test_a_draft_has_an_undo_history_of_its_own(project, server, run):
    run(call("create_file", path="own.txt", content=""), flags=())
    run(shell("echo two > a.txt"))
    assert "Undid" in project.cli("--draft", "try", "-p", "/undo", *server.flags).stdout
    assert "no changes" in project.cli("drafts", "list").stdout
    project.cli("undo")
    assert not (project.root / "own.txt").exists()


def test_the_agent_can_update_the_draft_and_resolve_a_conflict(project, run):
    run(shell("echo draft > a.txt"))
    project.write("a.txt", "mine\n")
    done = run(call("update_draft"), shell("cat a.txt; echo both > a.txt"))
    assert ("conflict markers" in done.outputs[0], "mine" in done.outputs[1]) == (True, True)
    assert (project.cli("drafts", "apply", "try").returncode, project.read("a.txt")) == (0, b"both\n")


def test_a_draft_survives_a_crash(project, server, run):
    server.steps = [shell("echo two > a.txt; kill -9 $PPID")]
    subprocess.run([*PYGENT, "-p", "Go.", "--mode=unrestricted", "--draft=try", *server.flags], check=False)
    assert "+two" in project.cli("drafts", "diff", "try").stdout
    assert run(shell("cat a.txt")).outputs[0].strip() == "two"


def test_a_task_after_the_flag_is_not_a_name(project, server, run):
    done = project.cli("-p", "--draft", "fix the typo", *server.flags)
    assert "Working in draft fix-typo." in done.stderr
    assert server.requests[0]["messages"][-1]["content"] == "fix the typo"


def test_without_namespaces_the_user_is_told_and_the_copy_is_used(project, server):
    project.write("a.txt", "one\n")
    project.write(".pygent/config.toml", '[permissions]\nallow = ["shell(echo *)"]\nmode = "edits"\n')
    project.cli("trust", "--yes")
    server.steps = [shell("echo two"), call("create_file", path="b.txt", content="new")]
    refuse = "from pygent.workspace.drafts import entering as e; e.probe = lambda _: e.Support('none here')"
    program = [sys.executable, "-c", f"{refuse}; from pygent.cli import main; main()"]
    done = subprocess.run([*program, "-p", "Go.", "--draft=try", *server.flags], capture_output=True, text=True)
    assert "cannot appear at the project's path (none here)" in done.stderr
    assert server.requests[1]["messages"][-1]["content"].strip() == "two"
    assert not (project.root / "b.txt").exists()
    assert (project.cli("drafts", "apply", "try").returncode, project.read("b.txt")) == (0, b"new")
