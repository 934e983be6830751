"""Summarises a test run's log: the counts, and the location and message of each failure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

MAX_FAILURES = 15
MESSAGE_LINES = 10
TAIL_LINES = 40
NO_TESTS = "no tests ran"
_COMPILE_ERROR = re.compile(r"^(error(\[\w+\])?:|\[ERROR\])|\d\)?:? (- )?(fatal )?error\b")


@dataclass(frozen=True)
class Failure:
    """One test that failed."""

    name: str
    place: str
    message: list[str]


# The counts as text and the failures, or None if another test runner wrote the log.
Reading = tuple[str, list[Failure]] | None


def summarise(log: str, root: Path, *, passed: bool) -> str:
    """The report for the model. If no failure can be parsed, it has the end of the log instead."""
    log = log.replace(f"file://{root}/", "").replace(f"{root}/", "")
    counts, failures = read_log(log)
    lines = [counts] if counts else []
    for failure in [] if passed else failures[:MAX_FAILURES]:
        message = dedent("\n".join(filter(str.strip, failure.message))).splitlines()[:MESSAGE_LINES]
        lines.append(f"FAILED {failure.name} at {failure.place}" if failure.place else f"FAILED {failure.name}")
        lines += [f"  {line}" for line in message]
    if len(failures) > MAX_FAILURES:
        lines.append(f"[{len(failures) - MAX_FAILURES} more failures.]")
    if not (counts if passed else failures):
        lines += _excerpt(log.strip().splitlines())
    return "\n".join(line[:400] for line in lines)


def read_log(log: str) -> tuple[str, list[Failure]]:
    """Return a log's counts and failures. The counts are `NO_TESTS` if no test ran, and empty if they are unknown."""
    return next(filter(None, (read(log) for read in _READERS)), ("", []))


def _excerpt(lines: list[str]) -> list[str]:
    """Return the end of a log and, if they are further up, the first errors, which often cause the later ones."""
    end = max(len(lines) - TAIL_LINES, 0)
    first = next((n for n, line in enumerate(lines[:end]) if _COMPILE_ERROR.search(line)), end)
    if first + TAIL_LINES >= end:
        return lines[first:]
    return [*lines[first : first + TAIL_LINES], f"[{end - first - TAIL_LINES} lines left out.]", *lines[end:]]


def _sections(heading: str, log: str) -> Iterator[tuple[str, str]]:
    """Split a log at a heading pattern. Yields each heading's one group, with the text up to the next heading."""
    pieces = re.split(heading, log, flags=re.MULTILINE)
    return zip(pieces[1::2], pieces[2::2], strict=True)


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _own(places: list[str]) -> list[str]:
    """The locations in the project's own code, or all of them if there is none."""
    foreign = re.compile(r"^(/|\.\./|node:|<)|site-packages|node_modules")
    return [place for place in places if not foreign.search(place)] or places or [""]


def _counts(passed: int, failed: int, of: str = "") -> str:
    return f"{of}{passed} passed, {failed} failed" if passed or failed else NO_TESTS


def _unless_all_skipped(counts: str) -> str:
    return counts if re.search(r"passed|failed|error", counts) else NO_TESTS


def _pytest(log: str) -> Reading:
    if not (counts := _all(r"^=* ?((?:\d+ (?:subtests )?\w+(?:, )?)+|no tests ran) in [\d.]+s", log)):
        return None
    failures = []
    for name, body in _sections(r"^_+ (?!_ )(.+?) _+$", log):
        body = re.split(r"^(?:-+ Captured |={3,} )", body, maxsplit=1, flags=re.MULTILINE)[0]
        places = _own(_all(r"^(\S+:\d+):(?: |$)", body))
        place = " < ".join(dict.fromkeys([places[-1], places[0]]))
        failures.append(Failure(name, place, _all(r"^E {1,3}(.*)", body) or body.splitlines()))
    return _unless_all_skipped(counts[-1]), failures


def _unittest(log: str) -> Reading:
    if not (end := re.search(r"^Ran (\d+) tests? in .*\n\n(.+)", log, re.MULTILINE)):
        return None
    failures = []
    for name, body in _sections(r"^={70}\n(?:FAIL|ERROR): (.+)", log[: end.start()]):
        places = [f"{file}:{line}" for file, line in re.findall(r'File "(.+)", line (\d+)', body)]
        failures.append(Failure(name, _own(places)[-1], _all(r"^(?!Traceback|-{70})\S.*", body)))
    skipped = re.search(r"skipped=(\d+)", end[2])
    any_ran = int(end[1]) > int(skipped[1] if skipped else 0)
    return f"{end[1]} ran: {end[2]}" if any_ran or failures else NO_TESTS, failures


def _cargo(log: str) -> Reading:
    if "could not compile" in log:
        errors = _sections(r"^(error(?:\[E\d+\])?: .+|warning: .+)", log)
        return "", [
            Failure(title, place[0], body.splitlines()[2:])
            for title, body in errors
            if title.startswith("error") and (place := _all(r"^ *--> (\S+:\d+):", body))
        ]
    if not (results := re.findall(r"^test result: \w+\. (\d+) passed; (\d+) failed", log, re.MULTILINE)):
        return None
    failures = []
    for name, body in _sections(r"^---- (.+) stdout ----$", log):
        panic = body.partition("\nfailures:")[0].partition("\nnote: ")[0].rpartition("panicked at ")[2]
        failures.append(Failure(name, _own(_all(r"(\S+\.rs:\d+)", panic))[0], _all(r"^(?!\S+\.rs:).+", panic)))
    crashed = log.count("process didn't exit successfully")  # A stack overflow, say, leaves no result line.
    return _counts(sum(int(ok) for ok, _ in results), sum(int(bad) for _, bad in results) + crashed), failures


def _go(log: str) -> Reading:
    if not (packages := _all(r"^(ok|FAIL|\?) *\t\S+.*", log)):
        return None
    said: dict[str, str] = defaultdict(str)  # With -v, a test's output comes under `=== RUN`, before its result.
    for name, body in _sections(r"^(?:=== [A-Z]+ +| *--- [A-Z]+: |# |(?:ok|FAIL) *\t)(\S+).*", log):
        said[name] += body
    builds = {name: _all(r"^\S+\.go:.*", said[name]) for name in _all(r"^# (\S+)", log)}
    failures = [Failure(f"build of {name}", "", errors) for name, errors in builds.items() if errors]
    for name in dict.fromkeys(_all(r"^ *--- FAIL: (\S+)", log)):
        message = _all(r"^(?: {4}|panic: ).+", said[name])
        if message or f"--- FAIL: {name}/" not in log:
            failures.append(Failure(name, _own(_all(r"(\S+\.go:\d+)", said[name]))[0], message))
    passed = len(_all(r"^ok *\t(?!.*\[no tests to run\])", log))
    return _counts(passed, packages.count("FAIL"), "packages: "), failures


def _javascript(name: str, body: str, message: str) -> Failure:
    """The message ends where the stack or the quoted source begins."""
    place = _own(_all(r"([^\s(']+\.[cm]?[jt]sx?:\d+):\d+", body))[0]
    message = re.split(r"^ *(?:at |\u276f |\u23af|>? *\d+ ?\|)", message, maxsplit=1, flags=re.MULTILINE)[0]
    return Failure(name, place, message.removeprefix(" |-").splitlines())


def _node(log: str) -> Reading:
    """Parse the log of Node's own runner, which prints TAP up to version 22 and its own format after that."""
    if not (counts := re.search(r"^(?:#|\u2139) pass (\d+)\n. fail (\d+)", log, re.MULTILINE)):
        return None
    failures = [
        _javascript(name, body.partition("stack:")[2] + body, body.partition("error:")[2].partition("  code:")[0])
        for name, rest in _sections(r"^ *not ok \d+ - (.+)", log)
        if "subtestsFailed" not in (body := rest.partition("  ...\n")[0])
    ]
    listed = _sections(r"^\u2716 (.+?) \([\d.]+ms\)$", log.partition("failing tests:")[2])
    failures += [_javascript(name, body, body) for name, body in listed]
    return _counts(int(counts[1]), int(counts[2])), failures


def _jest(log: str) -> Reading:
    """Jest and Vitest."""
    if not (counts := re.search(r"^ *Tests:? +(\d+ \w+.*|no tests)", log, re.MULTILINE)):
        return (NO_TESTS, []) if _all(r"^No test(?:s| files) found", log) else None
    listed = log[: counts.start()].rpartition("Summary of all failing tests")[2]  # A long run lists each failure twice.
    sections = _sections(r"^(?:  \u25cf (?!Console)| FAIL  (?=.* [>\[] ))(.+)", listed)
    failures = [_javascript(name, body, body.partition("\nTest Suites:")[0]) for name, body in sections]
    return counts[1] if failures else _unless_all_skipped(counts[1]), failures


def _mocha(log: str) -> Reading:
    if not (passing := re.search(r"^  (\d+) passing \(", log, re.MULTILINE)):
        return None
    sections = _sections(r"^  \d+\) ((?:.*\n)*?.*):$", log[passing.end() :])  # A title has a line for each suite.
    failures = [_javascript(" > ".join(map(str.strip, title.splitlines())), body, body) for title, body in sections]
    return _counts(int(passing[1]), len(failures)), failures


_READERS: tuple[Callable[[str], Reading], ...] = (_pytest, _unittest, _cargo, _go, _node, _jest, _mocha)
