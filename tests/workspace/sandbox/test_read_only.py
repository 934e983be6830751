import socket

import pytest

from pygent.testing import call
from tests.support.project import require
from tests.support.sandbox import curl, python, rules, shell, user

READING = rules(read_only_commands=True)


async def test_plan_mode_runs_any_line_that_reads(boxed, either_user):
    boxed.write(boxed.home / ".config/git/ignore", "*.swp\n")
    boxed.write("a.swp", "")
    steps = (
        shell("git show --format=%s --stat | head -1; git status --short; awk '{print toupper($0)}' a.txt"),
        python("import asyncio, tempfile; asyncio.run(asyncio.sleep(0)); tempfile.mkstemp(); print(42)"),
    )
    assert (await boxed.run(*steps, mode="plan")).outputs == ["first\nONE\n", "42\n"]


async def test_nothing_changes_and_the_model_hears_why(boxed, either_user):
    lines = ["touch new", "rm a.txt", "git commit --allow-empty -m x", "touch ~/new", "touch /usr/new"]
    run = await boxed.run(*map(shell, lines), shell("touch new", outside_sandbox=True), mode="plan")
    assert run.oks == [False] * 6
    assert all("read-only sandbox" in output for output in run.outputs[:5]), run.outputs
    assert not boxed.git("status", "--porcelain")


async def test_there_is_no_network_and_no_socket(boxed, site):
    require("curl")
    connect = python("import socket; socket.socket(socket.AF_UNIX).connect('s')")
    config = {"sandbox": {"network": True, "host_ports": [site.port]}} | rules(allow=["net(*)"])
    with socket.create_server(str(boxed.root / "s"), family=socket.AF_UNIX):
        run = await boxed.run(curl(site.url), connect, mode="plan", config=config)
    assert (run.oks, site.requests) == ([False, False], [])


async def test_it_shows_no_more_than_the_tools_for_reading(boxed, either_user, monkeypatch):
    secrets = [".env", "deep/server.key", "node_modules/a/.npmrc", "deep/.ssh/config", "private/a", "asked/a"]
    secrets += [boxed.home / name for name in ("notes.txt", ".gitconfig.local", ".local/share/app/login")]
    for name in secrets:
        boxed.write(name, "quince")
    (boxed.root / "link").symlink_to(boxed.home / "notes.txt")
    boxed.write(boxed.home / ".local/bin/tool", "#!/bin/sh\necho tool ran").chmod(0o755)
    boxed.write(".env.example", "quince example")
    monkeypatch.setenv("PATH", f"{boxed.home}/.local/bin:{boxed.home}", prepend=":")
    monkeypatch.setenv("DATABASE_URL", "quince")
    config = rules(deny=["read(private/**)"], ask=["read(asked/**)"])
    search = "import os; os.system('grep -Rsh quince . ~; grep -ao URL=quinc[e] /proc/*/environ; tool')"
    run = await boxed.run(python(search), shell("cat .env"), mode="plan", config=config)
    assert (run.outputs[0].count("quince"), run.outputs[0].endswith("quince example\ntool ran\n")) == (1, True)
    assert "read_file asks" in run.outputs[1]


async def test_a_secret_that_was_committed_cannot_be_read_from_the_history(boxed):
    boxed.write(".env", "quince")
    boxed.git("add", ".")
    boxed.git("commit", "-qm", "second")
    lines = ["git log --format=%s | head -1 && git status --short", "git log -p", "g=gi; ${g}t show"]
    run = await boxed.run(*map(shell, lines), mode="plan")
    assert run.outputs[0] == "second\n"
    assert not any("quince" in output for output in run.outputs)
    assert "Use the git tool" in run.outputs[1]


async def test_a_program_in_it_takes_input(boxed):
    steps = shell("read name; echo got $name", tty=True, background=True), call("background_input", id=1, text="it\n")
    run = await boxed.run(*steps, call("background_output", id=1, wait=60), mode="plan")
    assert "got it" in "".join(run.outputs)


async def test_read_only_commands_run_in_it(boxed):
    require("rg")
    boxed.write(".env", "one secret")
    lines = [
        "git -C . log -1 --format=%s && git diff",
        "sed -n 1,5p a.txt | wc -l",
        "grep -rh one . --exclude-dir .git",
    ]
    lines += ["rg -uu --no-filename one -g '!.git'", "sed -n 'w made' a.txt"]
    run = await boxed.run(*map(shell, lines), mode="ask", config=READING)
    assert run.outputs[:4] == ["first\n", "1\n", "one\n", "one\n"]
    assert "nothing can be changed" in run.outputs[4]


@pytest.mark.parametrize(
    "line", ["git commit -m x", "sed -i s/a/b/ a.txt", "rg one > out", "rg one ~", "git log; make", "X_Y=1 git log"]
)
async def test_other_lines_still_ask(boxed, line):
    assert (await boxed.run(shell(line), mode="ask", config=READING)).results[0].refused


async def test_an_approval_offers_the_one_rule_for_a_whole_line(boxed):
    asked = user(False)
    await boxed.run(shell("git status && rg one | head -3"), mode="ask", approval_callback=asked)
    assert asked.requests[0].rules == ("read-only commands",)
