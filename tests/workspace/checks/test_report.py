from pathlib import Path

import pytest

from pygent.workspace.checks.report import summarise
from pygent.workspace.checks.runner import Runner

CARGO = """test adds ... FAILED

failures:

---- adds stdout ----

thread 'adds' panicked at src/lib.rs:3:5:
assertion `left == right` failed
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace

failures:
    adds

test result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
"""
GO = "--- FAIL: TestAdd (0.00s)\n    add_test.go:9: got 3\nFAIL\nFAIL\tx/add\t0.002s\nok  \tx/sub\t0.001s\n"
JEST = """  ● sum › adds

    Expected: 4
    > 3 |   expect(3).toBe(4);
      at Object.toBe (/p/sum.test.js:3:13)

Test Suites: 1 failed, 1 total
Tests:       1 failed, 1 total
"""  # noqa: RUF001


@pytest.mark.parametrize(
    ("log", "report"),
    [
        (CARGO, "2 passed, 1 failed\nFAILED adds at src/lib.rs:3\n  assertion `left == right` failed"),
        (GO, "packages: 1 passed, 1 failed\nFAILED TestAdd at add_test.go:9\n  add_test.go:9: got 3"),
        (JEST, "1 failed, 1 total\nFAILED sum › adds at sum.test.js:3\n  Expected: 4"),  # noqa: RUF001
        ("noise\n" * 500 + "error: the end", "noise\n" * 39 + "error: the end"),
    ],
    ids=["cargo", "go", "jest", "unknown"],
)
def test_a_log_is_boiled_down(log, report):
    assert summarise(log, Path("/p"), passed=False) == report


@pytest.mark.parametrize(
    ("command", "target", "line"),
    [
        ("pytest", "-k 'a or b'", "pytest -k 'a or b'"),
        ("npm test", "a.js", "npm test -- a.js"),
        ("go test ./...", "./pkg", "go test ./pkg"),
        ("go test ./...", "TestAdd", "go test ./... -run TestAdd"),
    ],
)
def test_a_target_goes_where_the_runner_takes_it(tmp_path, command, target, line):
    assert Runner(command, tmp_path, detected=True).line(target) == line


def test_a_full_run_is_known_in_its_usual_spellings():
    runner = Runner("uv run pytest", Path("/p"), detected=True)
    assert all(map(runner.is_full_run, ["pytest -q -n 2", "python3 -m pytest -x", "cd /p && .venv/bin/pytest"]))
    assert not any(map(runner.is_full_run, ["pytest -k a", "pytest --collect-only", "echo pytest", "pytest; true"]))
