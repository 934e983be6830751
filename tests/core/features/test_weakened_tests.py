import pytest

from pygent.context.code.test_cases import find_tests
from pygent.context.code.test_changes import find_weakened
from pygent.testing import call
from tests.support.undo import sh

PYTHON = "def test_a():\n    assert half(4) == 2\n\nclass TestB:\n    def test_b(self):\n        check(b'x', 1)\n"
SCRIPT = "describe('s', () => {\n it('a', () => { expect(half(4)).toBe(2) })\n test('b', (t) => { go() })\n})\n"
GO = "package a\nfunc TestA(t *testing.T) { check(t, 1) }\n"
RUST = "fn f() {}\nmod tests {\n #[test]\n fn a() { assert!(f()) }\n}\n"
JAVA = "class ATest {\n @Test void a() { check(1); }\n}\n"
C = "void test_a(void) { CHECK(1); }\n"


@pytest.mark.parametrize(
    ("path", "source", "old", "new", "removed", "skipped"),
    [
        ("test_a.py", PYTHON, "def test_a", "def _test_a", ["test_a"], []),
        ("test_a.py", PYTHON, "def test_a", "def test_renamed", [], []),
        ("test_a.py", PYTHON, "a():\n    assert half(4)", "renamed():\n    assert halve(4)", [], []),
        ("test_a.py", PYTHON, "a():\n    assert half(4) == 2", "other():\n    pass", ["test_a"], []),
        ("test_a.py", PYTHON, "== 2", "== 2.0  # skip nothing", [], []),
        ("test_a.py", PYTHON, "def test_a", "@pytest.mark.xfail\ndef test_a", [], ["test_a"]),
        ("test_a.py", PYTHON, "class", "@unittest.skip('no')\nclass", [], ["test_b"]),
        ("test_a.py", PYTHON, "check(", "self.skipTest('no'); check(", [], ["test_b"]),
        ("test_a.py", PYTHON, "def test_a", "pytestmark = pytest.mark.skip\ndef test_a", [], ["test_a", "test_b"]),
        ("a.test.ts", SCRIPT, " it(", " it.skip(", [], ["a"]),
        ("a.test.js", SCRIPT, " it(", " // it(", ["a"], []),
        ("a.test.js", SCRIPT, " it(", " it.only(", [], ["b"]),
        ("test/a.js", SCRIPT, "describe", "xdescribe", [], ["a", "b"]),
        ("a.spec.tsx", SCRIPT, "'b',", "'b', { skip: true },", [], ["b"]),
        ("a.test.js", SCRIPT, "'a'", "'halves'", [], []),
        ("a_test.go", GO, "check", "t.Skip(); check", [], ["TestA"]),
        ("a_test.go", GO, "TestA", "testA", ["TestA"], []),
        ("src/lib.rs", RUST, "#[test]", "#[test]\n #[ignore]", [], ["a"]),
        ("src/lib.rs", RUST, "#[test]", "", ["a"], []),
        ("ATest.java", JAVA, "@Test", "@Disabled @Test", [], ["a"]),
        ("ATest.java", JAVA, "@Test", "", ["a"], []),
        ("tests/a.c", C, "CHECK", "TEST_IGNORE(); CHECK", [], ["test_a"]),
    ],
)
def test_a_removed_or_newly_skipped_test_is_found(path, source, old, new, removed, skipped):
    before = find_tests(path, source.encode())
    assert before
    weakened = find_weakened(before, find_tests(path, source.replace(old, new).encode()))
    assert [test.name for test in weakened.removed] == removed
    assert sorted(test.name for test in weakened.skipped) == skipped


@pytest.mark.parametrize(
    ("command", "paths"),
    [("rm test_a.py", ["test_a.py"]), ("mv test_a.py old_a.py", ["test_a.py"]), ("mv test_a.py test_b.py", [])],
)
async def test_the_result_names_the_files_that_lost_a_test(project, command, paths):
    project.write("test_a.py", PYTHON)
    result = (await project.run(sh(command), mode="unrestricted", config={"tools": {"disabled": ["run_tests"]}})).result
    assert result.tests_weakened == paths
    assert ("2 tests removed (test_a, test_b)" in result.record) is bool(paths)


async def test_a_branch_with_fewer_tests_is_not_a_removal(project):
    project.git("init", "-q", "-b", "main")
    project.git("commit", "-q", "--allow-empty", "-m", "First")
    project.git("switch", "-qc", "more")
    project.write("test_a.py", PYTHON)
    project.git("add", ".")
    project.git("commit", "-qm", "More")
    run = await project.run(call("git", args=["switch", "main"]), config={"project": {"test_command": "true"}})
    assert (run.result.files_changed, run.result.tests_weakened, len(run.requests)) == (["test_a.py"], [], 2)


@pytest.mark.parametrize(
    ("step", "tests", "code"),
    [
        ("touch ok", "test -f ok", 0),
        ("touch other", "test -f ok", 4),
        ("rm test_a.py", "true", 4),
        ("true", "false", 4),
    ],
)
def test_required_checks_run_the_tests_and_set_the_exit_code(project, server, step, tests, code):
    project.write("test_a.py", PYTHON)
    project.user_config(f'[project]\ntest_command = "{tests}"\n')
    server.steps = [sh(step)]
    done = project.cli("-p", "Go.", "--require-checks", "--mode", "unrestricted", *server.flags)
    assert (done.returncode, len(server.requests)) == (code, 2)


def test_required_checks_do_not_bypass_the_permission_rules(project, server):
    project.user_config('[project]\ntest_command = "touch ran"\n')
    assert project.cli("-p", "Go.", "--require-checks", *server.flags).returncode == 4
    assert not (project.root / "ran").exists()
