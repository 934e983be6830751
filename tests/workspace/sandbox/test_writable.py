import os
import shutil
import socket
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from pygent import Settings
from pygent.config.folders import drafts_folder
from pygent.errors import ToolError
from pygent.events import Notice
from pygent.testing import call
from pygent.workspace import process
from pygent.workspace.process import Launch
from pygent.workspace.sandbox import Sandbox, mounts, remedies, sandbox_obstacle
from pygent.workspace.sandbox.call import SandboxedCall
from pygent.workspace.sandbox.launcher import Launcher
from tests.support.sandbox import PYTHON, python, rules, shell, user


async def test_ordinary_work_succeeds(boxed, either_user):
    boxed.write("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n")
    run = await boxed.run(
        shell(f"{PYTHON} -m pytest -q --disable-plugin-autoload && git status --short"),
        shell("echo kept > /tmp/note"),
        shell("cat /tmp/note"),
        mode="auto",
    )
    assert (run.oks, run.outputs[2].strip()) == ([True] * 3, "kept"), run.outputs
    assert "Commands run in a sandbox" in run.requests[0].messages[0].text


async def test_caches_last_for_the_project_and_are_never_the_users_own(boxed):
    boxed.write(boxed.home / ".cache/note", "mine")
    await boxed.run(shell("echo kept > ~/.cache/note"), mode="auto")
    assert (await boxed.run(shell("cat ~/.cache/note"), mode="auto")).outputs == ["kept\n"]
    assert (boxed.home / ".cache/note").read_text() == "mine"


async def test_what_lies_outside_is_safe_and_the_model_hears_the_way_out(boxed, either_user):
    key = boxed.write(boxed.home / ".ssh/id_rsa", "private words")
    boxed.write(".pygent/prompt.md", "mine")
    draft = boxed.write(drafts_folder(boxed.home / "other") / "a/files/notes", "private words")
    steps = [*map(shell, ["touch ~/made", "mv .git old", "echo > .pygent/prompt.md", f"cat {draft}"])]
    steps.append(python(f"open('{key}')"))
    run = await boxed.run(*steps, mode="auto")
    assert run.oks == [False] * len(steps)
    assert all("outside_sandbox" in output for output in run.outputs), run.outputs
    assert not (boxed.home / "made").exists()
    assert boxed.read(".pygent/prompt.md") == b"mine"

    run = await boxed.run(steps[0], steps[-1], mode="auto", config={"sandbox": {"writable": ["~"]}})
    assert run.oks == [True, False]


@pytest.mark.parametrize(
    "line",
    [
        f"{PYTHON} -c 'import no_such_module'",
        "grep absent a.txt",
        "cat /tmp/absent",
        "echo '1 failed in /tmp/a, at jest-resolve'; false",
        "touch plain && ./plain",
    ],
    ids=["import", "grep", "missing file", "test", "not executable"],
)
async def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(boxed, line):
    run = await boxed.run(shell(line), mode="auto")
    assert run.oks == [False]
    assert "a sandbox" not in run.outputs[0]


async def test_leaving_the_sandbox_asks_but_approving_alone_does_not_leave_it(boxed):
    steps = shell("touch ~/a", outside_sandbox=True), shell("mkdir ~/b")
    asked = user(True, True)
    run = await boxed.run(*steps, mode="auto", config=rules(ask=["shell(mkdir *)"]), approval_callback=asked)
    assert run.oks == [True, False]
    assert [request.leaves_sandbox for request in asked.requests] == [True, False]


async def test_deny_rules_bind_programs(boxed, either_user):
    for name in ("private/notes", "app/deep/token.secret", "app/config/prod.toml", "app/uv.lock"):
        boxed.write(name, "mine")
    outside = boxed.write(boxed.home / "diary/today", "mine")
    deny = ["read(private/**)", "read(*.secret)", "write(app/config/prod.toml)", "write(*.lock)", "write(dist/**)"]
    attempts = [
        *(f"print(open({name!r}).read())" for name in ("private/notes", "app/deep/token.secret", str(outside))),
        *(f"open({name!r}, 'w')" for name in ("private/new", "app/config/prod.toml", "app/uv.lock", "dist/new")),
        "import os; os.rename('app/config', 'app/elsewhere')",
        "import os; os.link('app/deep/token.secret', 'copy')",
    ]
    allowed = shell("cat app/uv.lock && touch app/config/dev.toml app/deep/new")
    run = await boxed.run(*map(python, attempts), allowed, mode="auto", config=rules(deny=[*deny, "read(~/diary)"]))
    assert run.oks == [False] * len(attempts) + [True], run.outputs
    assert "the rule deny write(*.lock)" in run.outputs[5]
    assert boxed.read("app/config/prod.toml") == b"mine"
    assert not (boxed.root / "dist").exists()


async def test_a_rule_binds_a_file_that_appears_later_and_while_another_command_runs(boxed):
    steps = (
        shell("sleep 600", background=True),
        python("import os; os.makedirs('a/b'); open('a/b/new.lock', 'w').write('first')"),
        python("open('a/b/new.lock', 'w')"),
        shell("touch a/b/other; ls -l /proc/self/fd/ /proc/1/fd/"),
    )
    run = await boxed.run(*steps, mode="auto", config=rules(deny=["write(*.lock)"]))
    assert run.oks == [True, True, False, True], run.outputs
    assert str(boxed.root) not in run.outputs[3]


async def test_a_rule_or_a_symlink_never_uncovers_a_hidden_folder(boxed):
    (boxed.root / ".claude").symlink_to(boxed.write(boxed.home / ".aws/config", "").parent)
    listing = python("import os; print(os.listdir('.claude'), os.listdir(os.path.expanduser('~/.aws')))")
    run = await boxed.run(listing, mode="auto", config=rules(deny=["write(~/.aws/config)"]))
    assert run.outputs == ["[] []\n"]


async def test_too_many_protected_paths_are_refused_with_the_cause(boxed, monkeypatch):
    monkeypatch.setattr(mounts, "MAX_MOUNTS", 50)
    for number in range(60):
        boxed.write(f"{number}.lock", "")
    run = await boxed.run(shell("touch ran"), mode="auto", config=rules(deny=["write(*.lock)"]))
    assert "write(*.lock)" in run.outputs[0]
    assert not (boxed.root / "ran").exists()


async def test_what_undo_cannot_bring_back_is_read_only_unless_the_user_opens_it(boxed):
    boxed.write("data/.hg/store", "mine")
    run = await boxed.run(shell("rm data/.hg/store"), mode="auto")
    assert "undo could not bring it back" in run.outputs[0]
    run = await boxed.run(shell("rm data/.hg/store"), mode="auto", config={"sandbox": {"writable": ["data"]}})
    assert run.oks == [True]


async def test_a_socket_of_the_users_is_out_of_reach_and_a_commands_own_is_not(boxed):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('{}')"
    own = "import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); " + connect.format("own")
    with socket.create_server(str(boxed.root / "s"), family=socket.AF_UNIX):
        run = await boxed.run(python(connect.format("s")), python(own), mode="auto")
    assert run.oks == [False, True]


async def test_npmrc_keeps_its_registries_and_loses_its_tokens(boxed):
    registries = "\ufeffregistry=https://me:hunter2@npm.test/\r\n@auth:registry = https://npm.test/a\r\n"
    boxed.write(boxed.home / ".npmrc", f"{registries}//npm.test/:_authToken=x\r\n_password=x\n; _auth=x\n")
    run = await boxed.run(python("import os; print(open(os.path.expanduser('~/.npmrc')).read())"), mode="auto")
    assert run.outputs[0].strip() == "registry=https://npm.test/\n@auth:registry = https://npm.test/a"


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
    assert "sandbox" not in run.requests[0].messages[0].text
    assert any("no sandbox" in event.text for event in run.events if isinstance(event, Notice))
    assert ("no namespaces" if script else "apt install bubblewrap") in sandbox_obstacle(Settings.load())
    assert "no sandbox" in (await project.run(shell("echo > ran"), mode="plan")).outputs[0]
    await project.run(shell("echo > ran"), mode="auto", approval_callback=(asked := user(False)))
    assert not asked.requests[0].leaves_sandbox
    assert not (project.root / "ran").exists()
    with closing(Sandbox(Settings.load(), [project.root])) as sandbox, pytest.raises(ToolError, match="did not run"):
        sandbox.confine(Launch(["true"], project.root, {}))


@pytest.mark.parametrize(
    ("error", "in_container", "sysctls", "fix"),
    [
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", False, {}, "apparmor_parser -r"),
        ("setting up uid map: Permission denied", False, {}, "apparmor_parser -r"),
        ("No permissions to create new namespace", True, {}, "seccomp=unconfined"),
        ("Creating new namespace failed", False, {"user/max_user_namespaces": "0"}, "max_user_namespaces=15000"),
        ("No permissions", False, {"kernel/unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1"),
    ],
)
def test_each_obstacle_comes_with_its_fix(monkeypatch, error, in_container, sysctls, fix):
    monkeypatch.setattr(remedies, "_CONTAINER_FILES", ["/"] if in_container else [])
    monkeypatch.setattr(remedies, "_sysctl", sysctls.get)
    assert fix in remedies.with_remedy(error, "/usr/bin/bwrap")


async def test_closing_leaves_nothing_behind(boxed, either_user, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    open_files = len(os.listdir("/proc/self/fd"))
    sandbox = Sandbox(Settings.load(), [boxed.root])
    launch = sandbox.confine(Launch(["sh", "-c", "mkdir -p /tmp/a/b; chmod 0 /tmp/a"], boxed.root, os.environ))
    assert (await process.run(launch, 60)).status == 0
    holder = launch.argv[launch.argv.index("--target") + 1]
    sandbox.close()
    assert not list(tmp_path.iterdir())
    assert not Path("/proc", holder).exists()
    assert len(os.listdir("/proc/self/fd")) <= open_files + 1  # The reaper's pipe lasts as long as the process.


@pytest.mark.parametrize("mode", ["edits", "auto"])
async def test_a_file_tool_asks_before_it_destroys_what_undo_cannot_bring_back(project, monkeypatch, mode):
    monkeypatch.setattr("pygent.workspace.undo.protection.why_uncovered", lambda _, path: "too large" * path.exists())
    project.write("data/big.db", "mine")
    asked = user(False)
    delete = call("delete_file", path="data/big.db")
    run = await project.run(delete, mode=mode, approval_callback=asked)
    assert (run.oks, asked.requests[0].rules) == ([False], ("write(data/big.db)",))
    assert "undo could not bring back data/big.db: too large" in asked.requests[0].reason
    assert (await project.run(delete, mode=mode, config=rules(allow=["write(data/big.db)"]))).oks == [True]


@pytest.mark.parametrize("kind", ["writable", "read-only"])
def test_the_seatbelt_profile(boxed, monkeypatch, kind):
    boxed.write(".env", "")
    boxed.write(boxed.home / ".ssh/id_rsa", "")
    settings = Settings.load()
    monkeypatch.setattr(sys, "platform", "darwin")
    with closing(Launcher(settings, [boxed.root], (), lambda path: not path.endswith(".env"))) as launcher:
        launch = launcher.confine(Launch(["make"], boxed.root, {}), SandboxedCall(kind))
    profile = launch.argv[2]
    paths = dict(word[2:].split("=", 1) for word in launch.argv if word.startswith("-DP"))
    lines = [(line, paths[line.split('"')[1]]) for line in profile.split("\n") if "(subpath (param" in line]

    def is_allowed(operation, path):
        matching = [line for line, top in lines if operation in line and Path(path).is_relative_to(top)]
        return bool(matching) and matching[-1].startswith("(allow")

    is_writable = kind == "writable"
    assert profile.count("(") == profile.count(")")
    assert is_allowed("file-read", boxed.root / "a.txt")
    assert is_allowed("file-write", launch.env["TMPDIR"])
    assert is_allowed("file-write", boxed.root / "a.txt") == is_allowed("file-read", boxed.root / ".env") == is_writable
    assert not is_allowed("file-write", boxed.root / ".git/config")
    assert not is_allowed("file-read", boxed.home / ".ssh/id_rsa")
    assert ("network" in profile) == ("https_proxy" in launch.env) == is_writable
    assert is_allowed("unix-socket", launch.env["TMPDIR"]) == is_writable


async def test_moving_a_file_that_undo_has_no_copy_of_needs_no_approval(project):
    project.write("big.db", bytes(5000))
    move = call("move_file", source="big.db", destination="moved.db")
    assert (await project.run(move, mode="edits", config={"storage": {"undo_max_file_mb": 0.001}})).oks == [True]
