import sys

import pytest

from pygent import Agent, Settings
from pygent.core.features.checks import HINT, REMINDER
from pygent.events import MessageSent
from pygent.testing import call
from tests.support.project import require

TESTS = call("run_tests")


def command(line):
    return {"project": {"test_command": line}}


def create(name):
    return call("create_file", path=name, content="")


def reminders(run):
    return run.events.count(MessageSent(REMINDER, automatic=True))


@pytest.fixture
def python(project, monkeypatch):
    """A project whose own environment has pytest."""
    project.write(".gitignore", ".venv/\n")
    project.write(".venv/bin/pytest", f'#!/bin/sh\nexec {sys.executable} -m pytest "$@"\n').chmod(0o755)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return project


async def test_pytest_gives_counts_and_each_failure_but_not_the_log(python):
    python.write("calc.py", "def half(n):\n    return n / 0\n")
    tests = "def test_ok():\n    pass\n\ndef test_sum():\n    print('noise' * 99)\n    assert 1 + 1 == 3\n"
    python.write("tests/test_calc.py", f"import calc\n{tests}\ndef test_half():\n    calc.half(2)\n")
    run = await python.run(TESTS, call("run_tests", target="tests/test_calc.py::test_ok"))
    assert run.oks == [False, True]
    for words in ("2 failed, 1 passed", "test_sum at tests/test_calc.py:7", "== 3", "calc.py:2", "ZeroDivisionError"):
        assert words in run.outputs[0]
    assert "noise" not in run.outputs[0]
    assert run.result.checks == "failed"


async def test_a_pytest_from_outside_the_projects_environment_is_not_used(project):
    project.write("pyproject.toml", "")
    project.write(".venv/bin/python", "")
    run = await project.run(create("a.py"), "Done.")
    assert reminders(run) == 0
    assert "not installed in .venv" in (await project.run(TESTS)).outputs[0]


async def test_unittest_is_detected(project):
    body = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(1, 2)\n"
    project.write("tests/test_a.py", body)
    project.write(".venv/bin/python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n').chmod(0o755)
    for output in (await project.run(TESTS, call("run_tests", target="tests/test_a.py"))).outputs:
        assert "1 ran: FAILED" in output
        assert "at tests/test_a.py:4\n  AssertionError: 1 != 2" in output


async def test_npm_is_detected(project):
    require("npm")
    project.write(project.home / ".npmrc", "update-notifier=false\n")
    project.write("package.json", '{"scripts": {"test": "node --test"}}')
    project.write("a.test.js", "require('node:test')('adds', () => {\n  throw new Error('wrong sum');\n});\n")
    output = (await project.run(TESTS)).outputs[0]
    for words in ("0 passed, 1 failed", "FAILED adds at a.test.js:2", "wrong sum"):
        assert words in output


async def test_no_runner_is_an_error_and_no_verdict(project):
    for config in (None, command("no-such-runner")):
        run = await project.run(TESTS, config=config)
        assert "test_command" in run.outputs[0]
        assert run.result.checks == "not_run"


@pytest.mark.parametrize(
    ("steps", "checks"),
    [
        ([create("ok"), TESTS], "passed"),
        ([create("other"), TESTS], "failed"),
        ([create("ok"), TESTS, create("later")], "not_run"),
        ([create("ok"), TESTS, call("shell", command="touch later")], "not_run"),
        ([create("ok"), TESTS, call("shell", command="ls")], "passed"),
        ([create("ok"), call("run_tests", target="some")], "not_run"),
        ([create("ok"), call("shell", command="sh check.sh 2>&1")], "passed"),
        ([create("other"), call("shell", command="sh check.sh")], "failed"),
        ([create("other"), call("shell", command="sh check.sh | tail")], "not_run"),
        ([create("other"), call("shell", command="sh check.sh || true")], "not_run"),
    ],
)
async def test_checks_come_from_the_record(project, steps, checks):
    project.write("check.sh", "date >> log.txt; test -f ok\n")
    run = await project.run(*steps, "All tests pass.", config=command("sh check.sh"))
    assert run.result.checks == checks
    assert reminders(run) == (checks == "not_run")


async def test_there_is_no_reminder_of_tests_that_would_be_or_were_refused(project):
    async def refuse(_request):
        return False

    options = {"mode": "edits", "config": command("true")}
    assert reminders(await project.run(create("a"), **options)) == 0
    assert reminders(await project.run(create("b"), TESTS, approval_callback=refuse, **options)) == 0
    assert reminders(await project.run(create("c"), approval_callback=refuse, **options)) == 1


async def test_a_target_is_never_a_command(project):
    await project.run(call("run_tests", target="x; touch made $(touch made)"), config=command("echo"))
    assert not (project.root / "made").exists()


async def test_in_the_sandbox_tests_run_without_approval(python):
    require("bwrap")
    line = f"! touch {python.home}/made"
    python.git("init", "-q")
    run = await python.run(TESTS, mode="auto", config=command(line))
    assert run.result.checks == "passed", run.outputs


async def test_a_failing_run_of_one_target_fails_the_checks(python):
    python.write("tests/test_a.py", "def test_a():\n    assert False\n")
    run = await python.run(call("run_tests", target="tests/test_a.py"))
    assert run.result.checks == "failed"


async def test_a_test_command_that_starts_in_the_background_has_not_passed(project):
    run = await project.run(call("shell", command="sleep 5", background=True), config=command("sleep 5"))
    assert (run.oks, run.result.checks) == ([True], "not_run")


async def test_a_turn_that_changes_nothing_gets_no_reminder(project):
    assert reminders(await project.run("It is in calc.py.", config=command("true"))) == 0


async def test_a_run_that_finds_no_test_gives_no_verdict(python):
    run = await python.run(TESTS, config=command("pytest"))
    assert (run.oks, run.result.checks) == ([False], "not_run")


async def test_started_in_a_package_its_tests_count_and_only_for_its_own_files(project):
    require("npm")
    project.git("init", "-q")
    project.write("package.json", '{"scripts": {"test": "exit 1"}}')
    project.write("web/package.json", '{"scripts": {"test": "exit 0"}}')
    project.root /= "web"
    verdicts = [(await project.run(create(name), TESTS)).result.checks for name in ("web/a.js", "api/a.js")]
    assert verdicts == ["passed", "not_run"]


async def test_a_suite_that_is_all_skipped_has_not_passed(python):
    python.write("test_a.py", "import pytest\n@pytest.mark.skip\ndef test_a():\n    pass\n")
    assert (await python.run(TESTS)).result.checks == "not_run"


async def test_the_first_edit_brings_the_hint_and_documentation_brings_nothing(project):
    run = await project.run(create("README.md"), config=command("true"))
    assert (reminders(run), HINT in run.outputs[0]) == (0, False)
    run = await project.run(create("a.py"), create("b.py"), TESTS, config=command("true"))
    assert (reminders(run), [HINT in output for output in run.outputs]) == (0, [True, False, False])


@pytest.mark.parametrize("target", ["tests", "tests/test_a.py", "tests/test_a.py::A::test_a"])
async def test_unittest_takes_a_folder_a_file_or_an_id(project, target):
    project.write("tests/test_a.py", "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n")
    assert "1 ran" in (await project.run(call("run_tests", target=target))).outputs[0]


async def test_a_reply_that_was_cut_is_no_success(project, server):
    server.answer, server.finish_reason = lambda _request: "The fix is", "length"
    async with Agent(Settings.load(project.root, llm={"model": "openai/gpt-4o", "base_url": server.url})) as agent:
        result = await agent.execute_task("Fix it.")
    assert (result.status, result.stop_reason, result.text) == ("limit", "max_tokens", "The fix is")
