import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from contextlib import closing
from pathlib import Path

import pytest

from pygent import Settings
from pygent.events import Notice
from pygent.testing import call
from pygent.workspace.process import Launch
from pygent.workspace.sandbox import Sandbox, bubblewrap, sandbox_obstacle
from pygent.workspace.sandbox.layout import Layout
from pygent.workspace.sandbox.seatbelt import Seatbelt
from tests.support.project import require

PYTHON = shlex.quote(sys.executable)
SERVE = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], file=open('port', 'w'), flush=True); s.accept()[0].send(b'hello')"  # noqa: E501
REACH = "import socket, sys; print(socket.create_connection(('127.0.0.1', int(sys.argv[1])), 20).recv(5))"


def shell(command, **options):
    return call("shell", command=command, **options)


@pytest.fixture(params=["as it is", "in a user namespace"])
def boxed(request, project, monkeypatch):
    require("bwrap")
    if request.param != "as it is":
        monkeypatch.setattr(bubblewrap, "_is_full_root", lambda: False)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # In the sandbox, its data file is read-only.
    project.git("init", "-q")
    return project


async def test_ordinary_work_succeeds(boxed):
    boxed.write("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n")
    run = await boxed.run(
        shell(f"{PYTHON} -m pytest -q --disable-plugin-autoload && git status --short"),
        shell("echo kept > /tmp/note && echo kept > ~/.cache/note"),
        shell("cat /tmp/note ~/.cache/note"),
        shell(f"{PYTHON} -c {shlex.quote(SERVE)}", background=True),
        shell(f"until [ -s port ]; do sleep 0.05; done; {PYTHON} -c {shlex.quote(REACH)} $(cat port)"),
        mode="auto",
    )
    assert run.oks == [True] * 5, run.outputs
    assert (run.outputs[2].split(), run.outputs[4].strip()) == (["kept", "kept"], "b'hello'")
    assert not (boxed.home / ".cache/note").exists()


async def test_uv_runs_a_project_that_it_would_need_the_network_to_rebuild(boxed):
    require("uv")
    build = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    boxed.write("pyproject.toml", f'[project]\nname = "a"\nversion = "1"\n{build}')
    venv.create(boxed.root / ".venv", symlinks=True)
    run = await boxed.run(shell("uv run python -c 'print(6 * 7)'"), shell("uv sync"), mode="auto")
    assert run.oks == [True, False], run.outputs
    assert "42" in run.outputs[0]
    assert "outside_sandbox" in run.outputs[1]


async def test_what_lies_outside_is_safe_and_the_model_hears_the_way_out(boxed, server):
    boxed.write(boxed.home / ".ssh/id_rsa", "private words")
    boxed.write(".pygent/prompt.md", "mine")
    port = server.url.split(":")[2].split("/")[0]
    connect = f"{PYTHON} -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\""
    lines = ["touch ~/made", "rm -rf .git", "mv .git old", "echo > .pygent/prompt.md", "cd; cat .ssh/id_rsa", connect]
    run = await boxed.run(*map(shell, lines), mode="auto")
    assert run.oks == [False] * len(lines)
    assert all("outside_sandbox" in output for output in run.outputs), run.outputs
    assert not (boxed.home / "made").exists()
    assert boxed.read(".git/HEAD")
    assert boxed.read(".pygent/prompt.md") == b"mine"

    settings = {"sandbox": {"writable": ["~"], "network": True}}
    run = await boxed.run(*map(shell, [lines[0], connect, lines[4]]), mode="auto", config=settings)
    assert run.oks == [True, True, False]


async def test_a_failing_test_is_not_blamed_on_the_sandbox(boxed):
    config = {"project": {"test_command": "echo '1 failed in /tmp/a, at jest-resolve'; false"}}
    run = await boxed.run(call("run_tests"), mode="auto", config=config)
    assert "1 failed" in run.outputs[0]
    assert "outside_sandbox" not in run.outputs[0]


async def test_leaving_the_sandbox_asks_but_approving_alone_does_not_leave_it(boxed):
    reasons = []

    async def approve(request):
        reasons.append(request.reason)
        return True

    steps = shell("touch ~/a", outside_sandbox=True), shell("mkdir ~/b")
    asking = {"permissions": {"ask": ["shell(mkdir *)"]}}
    assert (await boxed.run(*steps, mode="auto", config=asking, approval_callback=approve)).oks == [True, False]
    assert "outside the sandbox" in reasons[0]
    assert len(reasons) == 2


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n"])
async def test_no_sandbox_means_asking(project, monkeypatch, script):
    programs = project.home / "bin"
    programs.mkdir()
    for name in filter(shutil.which, ("bash", "nsenter")):
        (programs / name).symlink_to(shutil.which(name))
    if script:
        project.write(programs / "bwrap", script).chmod(0o755)
    project.write("bin/bwrap", "#!/bin/sh\necho > ran\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin:{programs}")
    run = await project.run(shell("echo > ran"), mode="auto")
    assert run.results[0].refused
    assert not (project.root / "ran").exists()
    assert any("no sandbox" in event.text for event in run.events if isinstance(event, Notice))
    assert ("no namespaces" if script else "Install the bubblewrap package") in sandbox_obstacle(Settings.load())


def test_a_link_in_the_project_does_not_uncover_a_hidden_folder(boxed):
    (boxed.root / ".pygent").symlink_to(boxed.write(boxed.home / ".aws/config", "").parent)
    with closing(Sandbox(Settings.load(), [boxed.root])) as sandbox:
        launch = sandbox.confine(Launch(["ls", ".pygent/"], boxed.root, os.environ))
        assert subprocess.check_output(launch.argv, env=launch.env) == b""


def test_closing_leaves_nothing_behind(boxed, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sandbox = Sandbox(Settings.load(), [boxed.root])
    launch = sandbox.confine(Launch(["sh", "-c", "mkdir -p /tmp/a/b; chmod 0 /tmp/a"], boxed.root, os.environ))
    subprocess.run(launch.argv, env=launch.env, check=True)
    holder = launch.argv[launch.argv.index("--target") + 1]
    sandbox.close()
    assert not list(tmp_path.iterdir())
    assert not Path("/proc", holder).exists()


def test_the_seatbelt_profile_protects_git_after_opening_the_project(project, tmp_path):
    project.write(".git/HEAD", "")
    seatbelt = Seatbelt(Layout(Settings.load(), [project.root], tmp_path))
    argv, env = seatbelt.wrap(Launch(["make"], project.root, {}))
    paths = dict(word[2:].split("=", 1) for word in argv if word.startswith("-DP"))
    rules = [(line.partition(" (")[0], paths[line.split('"')[1]]) for line in argv[2].split("\n") if "param" in line]
    opened = rules.index(("(allow file-read* file-write*", str(project.root)))
    assert opened < rules.index(("(deny file-write*", str(project.root / ".git")))
    assert Path(env["TMPDIR"]).parent == tmp_path
