"""`--prove` and `/prove`, with real test runs."""

import json
import os
import sys

import pytest

from pygent.config.folders import drafts_folder
from pygent.context.code.proof import split_change
from pygent.slash.command import TextUI
from pygent.slash.table import submit
from pygent.testing import call
from tests.support.drafts import require_namespaces
from tests.support.project import require

FIX = call("edit_file", path="calc.py", old_string="/ 3", new_string="/ 2")
COMMAND = f"{os.path.realpath(sys.executable)} -m unittest"  # The sandbox hides a virtual environment in /tmp.
CONFIG = {"project": {"test_command": COMMAND}, "checks": {"prove": True}}


def suite(name, claim, imports="import calc"):
    return (
        f"import unittest\n{imports}\nclass T(unittest.TestCase):\n    def test_{name}(self):\n        assert {claim}\n"
    )


def write_test(name, *rest):
    return call("create_file", path=f"test_{name}.py", content=suite(name, *rest), overwrite=True)


@pytest.fixture(autouse=True)
def calculator(project):
    require_namespaces(project)
    project.write("calc.py", "def half(x):\n    return x / 3\ndef double(x):\n    return x * 2\n")
    project.write("test_double.py", suite("double", "calc.double(2) == 4"))


BREAK = call("edit_file", path="calc.py", old_string="* 2", new_string="* 3")
ADD = call("edit_file", path="calc.py", old_string="def double", new_string="def one():\n    return 1\ndef double")


@pytest.mark.parametrize(
    ("steps", "proof", "words"),
    [
        (
            [FIX, write_test("half", "calc.half(4) == 2")],
            "proven",
            "tests passed · test_half fails without this change",
        ),
        ([FIX, write_test("half", "calc.half(0) == 0")], "unproven", "no test notices this change"),
        ([ADD, write_test("one", "one()", "from calc import one")], "proven", "weaker evidence"),
        ([BREAK, write_test("double", "calc.double(2) == 6")], "tests_changed", "fail on the new code (test_double)"),
        ([BREAK], "failed", "tests failed"),
        ([], "unproven", "No files changed · tests not run"),
    ],
)
async def test_the_proof_comes_from_what_ran(project, steps, proof, words):
    result = (await project.run(*steps, config=CONFIG)).result
    assert (result.proof, words in result.record) == (proof, True), result.record
    assert list(drafts_folder(project.root).glob(".*")) == []


async def test_a_test_that_already_failed_is_proof_and_the_users_files_are_untouched(project):
    require("bwrap")
    project.write("test_half.py", suite("half", "calc.half(4) == 2 and open('ran', 'a').write('x')"))
    async with project.agent(FIX, call("run_tests"), mode="auto", config=CONFIG) as agent:
        result = await agent.execute_task("Fix it.")
    assert result.proof == "proven"
    assert (project.read("ran"), b"/ 2" in project.read("calc.py")) == (b"x", True)


async def test_a_refused_comparison_proves_nothing(project):
    answers = [True, False]

    async def approve(_request):
        return answers.pop(0)

    steps = FIX, write_test("half", "calc.half(4) == 2"), call("run_tests")
    result = (await project.run(*steps, mode="edits", config=CONFIG, approval_callback=approve)).result
    assert (result.checks, result.proof, answers) == ("passed", "unproven", [])


async def test_the_command_proves_the_whole_sessions_changes(project):
    steps = FIX, "Fixed.", "Still fixed.", write_test("half", "calc.half(4) == 2")
    async with project.agent(*steps, config={"project": CONFIG["project"]}) as agent:
        for task in ("Fix it.", "Add a test."):
            assert (await agent.execute_task(task)).proof is None
        before, ui = project.read("calc.py"), TextUI()
        await submit(agent, ui, "/prove")
    assert ui.messages == [("tests passed · test_half fails without this change", "info")]
    assert project.read("calc.py") == before


async def test_a_file_that_undo_has_no_copy_of_is_not_taken_for_a_new_one(project):
    project.write("data.txt", "x" * 2_000_000)
    project.write("test_data.py", suite("data", "open('data.txt').read(1) == 'x'"))
    config = CONFIG | {"storage": {"undo_max_file_mb": 1}}
    result = (await project.run(call("shell", command="echo >> data.txt"), config=config)).result
    assert (result.checks, result.proof) == ("passed", "unproven")


async def test_what_the_user_writes_to_a_database_after_the_command_is_never_undone(project):
    database = project.write(project.home / "db", "mine\n")
    project.user_config("[[snapshots]]\nname = 'db'\nsave = 'cat ~/db'\nrestore = 'cat > ~/db'\n")
    steps = FIX, call("run_tests"), "Fixed.", call("shell", command="touch notes.md")
    async with project.agent(*steps, config={"project": CONFIG["project"]}) as agent:
        await agent.execute_task("Fix it.")
        await agent.prove()
        database.write_text("mine, later\n")
        await agent.execute_task("Add notes.")
        await agent.undo()
        await agent.undo()
    assert (database.read_text(), b"/ 3" in project.read("calc.py")) == ("mine, later\n", True)


@pytest.mark.parametrize(
    ("step", "code", "checks"),
    [(FIX, 0, "passed"), (BREAK, 4, "failed"), (call("delete_file", path="test_double.py"), 4, "passed")],
)
def test_a_script_gets_the_commands_verdict(project, server, step, code, checks):
    project.user_config(f"[project]\ntest_command = '{COMMAND}'\n")
    project.write("test_other.py", suite("other", "True"))
    server.steps = [step]
    flags = [*server.flags, "--mode", "unrestricted"]
    project.cli("-p", "Go.", *flags)
    done = project.cli("-c", "-p", "/prove", "--require-checks", "--json", *flags)
    assert (done.returncode, json.loads(done.stdout)["checks"]) == (code, checks)


@pytest.mark.parametrize(
    ("line", "weakened"),
    [
        ("git switch -q without", []),
        ("git switch -qc new && rm test_double.py", ["test_double.py"]),
        ("git switch -qc new && git rm -q test_double.py && git commit -qm x", ["test_double.py"]),
        ("git switch -q --detach && git rm -q test_double.py && git commit -qm x", ["test_double.py"]),
    ],
)
async def test_a_branch_switch_hides_only_what_the_checkout_changed(project, line, weakened):
    project.write(project.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    for command in ("init -qb main", "add calc.py", "commit -qm a", "branch without", "add .", "commit -qm b"):
        project.git(*command.split())
    result = (await project.run(call("shell", command=line))).result
    assert (result.files_changed, result.tests_weakened) == (["test_double.py"], weakened)


def test_rusts_unit_tests_are_separated_from_the_code_in_their_file():
    old, new = (b"fn f() { %d }\n#[cfg(test)]\nmod tests { %d }\n" % (n, n) for n in (1, 2))
    versions = split_change({"src/lib.rs": old}, {"src/lib.rs": new})
    assert versions.old_code["src/lib.rs"] == b"fn f() { 1 }\n#[cfg(test)]\nmod tests { 2 }\n"
    assert versions.original_tests["src/lib.rs"] == b"fn f() { 2 }\n#[cfg(test)]\nmod tests { 1 }\n"
