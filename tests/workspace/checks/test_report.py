from pathlib import Path

import pytest

from pygent.workspace.checks.report import NO_TESTS, summarise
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
GO = """# x/b [x/b.test]
b/b.go:2:22: undefined: nope
--- FAIL: TestAdd (0.00s)
    --- FAIL: TestAdd/neg (0.00s)
        a_test.go:4: got -1
--- FAIL: TestBoom (0.00s)
panic: runtime error: index out of range

goroutine 21 [running]:
panic({0x574440?, 0x1a3a25d5e078?})
\t/usr/go/src/runtime/panic.go:860 +0x13a
x/a.Boom(...)
\t/p/a/a.go:3
FAIL\tx/a\t0.009s
FAIL\tx/b [build failed]
ok  \tx/c\t0.001s
"""
GO_REPORT = """packages: 1 passed, 2 failed
FAILED build of x/b
  b/b.go:2:22: undefined: nope
FAILED TestAdd/neg at a_test.go:4
  a_test.go:4: got -1
FAILED TestBoom at a/a.go:3
  panic: runtime error: index out of range"""
GO_VERBOSE = (
    "=== RUN   TestAdd\n    add_test.go:9: got 3\n--- FAIL: TestAdd (0.00s)\nFAIL\tx/a\t0.002s\nok  \tx/b\t0.001s\n"
)
JEST = """  ● sum › adds

    Expected: 4

    > 3 |   expect(3).toBe(4);
        |             ^
      at Object.toBe (/p/sum.test.js:3:13)

Test Suites: 1 failed, 1 total
Tests:       1 failed, 1 total
"""  # noqa: RUF001
VITEST = """ FAIL  bad.test.js [ bad.test.js ]
Error: Cannot find module './nope'
 ❯ bad.test.js:2:1
      2| require("./nope");

 FAIL  sum.test.js > adds
AssertionError: expected 1 to be 2
 ❯ sum.test.js:3:32

 Test Files  2 failed (2)
      Tests  1 failed | 1 passed (2)
"""  # noqa: RUF001
VITEST_REPORT = """1 failed | 1 passed (2)
FAILED bad.test.js [ bad.test.js ] at bad.test.js:2
  Error: Cannot find module './nope'
FAILED sum.test.js > adds at sum.test.js:3
  AssertionError: expected 1 to be 2"""


@pytest.mark.parametrize(
    ("log", "report"),
    [
        (CARGO, "2 passed, 1 failed\nFAILED adds at src/lib.rs:3\n  assertion `left == right` failed"),
        (GO, GO_REPORT),
        (VITEST, VITEST_REPORT),
        (GO_VERBOSE, "packages: 1 passed, 1 failed\nFAILED TestAdd at add_test.go:9\n  add_test.go:9: got 3"),
        (JEST, "1 failed, 1 total\nFAILED sum › adds at sum.test.js:3\n  Expected: 4"),  # noqa: RUF001
        ("noise\n" * 500 + "error: the end", "noise\n" * 39 + "error: the end"),
    ],
    ids=["cargo", "go", "vitest", "go -v", "jest", "unknown"],
)
def test_a_log_is_boiled_down(log, report):
    assert summarise(log, Path("/p"), passed=False) == report


@pytest.mark.parametrize(
    "log",
    [
        "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 3 filtered out",
        "ok  \tx/a\t0.008s [no tests to run]\n?   \tx/c\t[no test files]",
        "?   \tx/c\t[no test files]",
        "# pass 0\n# fail 0",
        "No test files found, exiting with code 0",
        "Ran 0 tests in 0.000s\n\nOK",
    ],
)
def test_a_run_of_nothing_is_no_pass(log):
    assert summarise(log, Path("/p"), passed=True) == NO_TESTS


def test_a_crashed_test_program_is_a_failure():
    log = "test result: ok. 0 passed; 0 failed\n  process didn't exit successfully: `api` (signal: 6, SIGABRT)"
    assert summarise(log, Path("/p"), passed=False) == f"0 passed, 1 failed\n{log}"


@pytest.mark.parametrize(
    ("command", "target", "line"),
    [
        ("pytest", "-k 'a or b'", "pytest -k 'a or b'"),
        ("npm test", "a.js", "npm test -- a.js"),
        ("go test ./...", "./pkg", "go test ./pkg"),
        ("go test ./...", "pkg", "go test ./pkg"),
        ("go test ./...", "pkg/a_test.go", "go test ./pkg"),
        ("cargo test", "tests/api.rs", "cargo test --test api"),
        ("go test ./...", "TestAdd", "go test ./... -run TestAdd"),
    ],
)
def test_a_target_goes_where_the_runner_takes_it(tmp_path, command, target, line):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/a_test.go").touch()
    assert Runner(command, tmp_path, tmp_path, detected=True).line(target) == line


def test_a_full_run_is_known_in_its_usual_spellings():
    runner = Runner("uv run pytest", Path("/p"), Path("/p"), detected=True)
    assert all(map(runner.is_full_run, ["pytest -q -n 2", "python3 -m pytest -x", "cd /p && .venv/bin/pytest"]))
    assert not any(map(runner.is_full_run, ["pytest -k a", "pytest --collect-only", "echo pytest", "pytest; true"]))


MOCHA = """
  1) top
  app
    2) has the answer

  1 passing (19ms)
  1 pending
  2 failing

  1) top:
     Error: boom
      at Context.<anonymous> (/p/m.js:1:217)

  2) app
       has the answer:
     AssertionError [ERR_ASSERTION]: undefined == 42
      at Context.<anonymous> (/p/m.js:4:125)
      at process.processImmediate (node:internal/timers:483:21)
"""


def test_mochas_failures_are_named():
    assert summarise(MOCHA, Path("/p"), passed=False).splitlines() == [
        "1 passed, 2 failed",
        "FAILED top at m.js:1",
        "  Error: boom",
        "FAILED app > has the answer at m.js:4",
        "  AssertionError [ERR_ASSERTION]: undefined == 42",
    ]
    assert summarise("  0 passing (1ms)\n  3 pending\n", Path("/p"), passed=True) == NO_TESTS
