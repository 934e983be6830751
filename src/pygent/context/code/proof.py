"""Separates a change into its tests and its code, and says what running them apart has shown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pygent.context.code.test_cases import is_test_path
from pygent.context.code.test_changes import some_names
from pygent.events import Proof
from pygent.workspace.checks.report import NO_TESTS, Failure, read_log
from pygent.workspace.process import Finished

Contents = dict[str, bytes | None]  # None stands for a file that does not exist.

_TEST_CONFIG = re.compile(r"(^|/)(pytest\.ini|(jest|vitest|playwright)\.config\.\w+|\.mocharc\.\w+)$|\.snap$")
_RUST_TESTS = re.compile(rb"(?m)^#\[cfg\(test\)\]\s*mod ")
_NOT_IMPORTED = re.compile(
    r"ERROR collecting|_FailedTest|ImportError|ModuleNotFoundError|Cannot find module|ERR_MODULE_NOT_FOUND"
    r"|does not provide an export|Test suite failed to run|Failed to (load|resolve)|^error(\[E\d+\])?: "
)


@dataclass
class Versions:
    """The changed files, as each of the two comparisons needs them."""

    old_code: Contents = field(default_factory=dict)
    original_tests: Contents = field(default_factory=dict)
    has_edited_tests: bool = False


def split_change(before: Mapping[str, bytes | None], after: Mapping[str, bytes | None]) -> Versions:
    """Return the old code with the new tests, and the new code with the original tests."""
    versions = Versions()
    for name, old in before.items():
        new = after[name]
        if is_test_path(name) or _TEST_CONFIG.search(name):
            versions.old_code[name], versions.original_tests[name] = new, old
            versions.has_edited_tests |= old is not None
        elif name.endswith(".rs") and old and new:  # Rust's unit tests are a module at the end of their file.
            (old_code, old_tests), (new_code, new_tests) = _split_rust(old), _split_rust(new)
            versions.old_code[name], versions.original_tests[name] = old_code + new_tests, new_code + old_tests
            versions.has_edited_tests |= old_tests not in (b"", new_tests)
        else:
            versions.old_code[name], versions.original_tests[name] = old, new
    return versions


def judge(versions: Versions, on_old_code: Finished, original_tests: Finished) -> tuple[Proof, str]:
    """Return the proof, and a phrase for the closing line. The tests have passed on the project as it is."""
    if None in (on_old_code.status, original_tests.status):
        return "unproven", "the comparison timed out"
    counts, failures = read_log(original_tests.output)
    if original_tests.status and counts != NO_TESTS:
        if versions.has_edited_tests:
            names = f" ({some_names(map(_short_name, failures))})" if failures else ""
            return "tests_changed", f"the original tests fail on the new code{names}"
        return "unproven", "no proof, since the tests fail in a copy of the project"
    counts, failures = read_log(on_old_code.output)
    if not on_old_code.status or (counts == NO_TESTS and not failures):
        return "unproven", "no test notices this change"
    if real := [one for one in failures if not any(map(_NOT_IMPORTED.search, [one.name, *one.message]))]:
        return "proven", f"{some_names(map(_short_name, real))} {'fail' if real[1:] else 'fails'} without this change"
    if failures or re.search(r"\[build failed\]|COMPILATION ERROR", on_old_code.output):
        return "proven", "without this change the tests cannot be imported or built, which is weaker evidence"
    return "proven", "the tests fail without this change"


def _split_rust(source: bytes) -> tuple[bytes, bytes]:
    start = found.start() if (found := _RUST_TESTS.search(source)) else len(source)
    return source[:start], source[start:]


def _short_name(failure: Failure) -> str:
    return re.sub(r" \([\w.]+\).*", "", failure.name)  # unittest repeats the name with its module.
