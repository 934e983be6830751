"""Compares the tests before and after a change, to find those that were removed or newly skipped."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from pygent.context.code.test_cases import TestCase

MIN_SIMILARITY = 0.8  # Of the bodies, for a test with another name to count as the same one.
MAX_COMPARISONS = 2000
NAMES_SHOWN = 3

# The ways to recognise a test after the change, the most certain first.
_IDENTITIES: tuple[Callable[[TestCase], object], ...] = (
    lambda test: (test.path, test.name, test.body),
    lambda test: (test.name, test.body),
    lambda test: (test.path, test.name),
    lambda test: test.body,
    lambda test: test.name,
)


@dataclass
class Weakened:
    """The tests that a change removed or newly skipped."""

    removed: list[TestCase] = field(default_factory=list)
    skipped: list[TestCase] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        """The files in which that happened."""
        return sorted({test.path for test in (*self.removed, *self.skipped)})

    @property
    def notes(self) -> list[str]:
        """A phrase for each kind, such as "1 test removed (test_half)"."""
        kinds = {"removed": self.removed, "newly skipped": self.skipped}
        return [
            f"{len(tests)} {'test' if len(tests) == 1 else 'tests'} {verb} ({some_names(t.name for t in tests)})"
            for verb, tests in kinds.items()
            if tests
        ]


def some_names(names: Iterable[str]) -> str:
    """Return the first few names, for a turn's closing line."""
    short = [" ".join(name.split())[:60] for name in names]
    return ", ".join(short[:NAMES_SHOWN] + (["…"] if len(short) > NAMES_SHOWN else []))


def find_weakened(before: list[TestCase], after: list[TestCase]) -> Weakened:
    """Pair each earlier test with a later one, so that a renamed or moved test does not count as removed."""
    pairs: list[tuple[TestCase, TestCase]] = []
    for identity in _IDENTITIES:
        candidates: dict[object, list[TestCase]] = {}
        for test in after:
            candidates.setdefault(identity(test), []).append(test)
        unmatched = []
        for test in before:
            if same := candidates.get(identity(test)):
                pairs.append((test, same.pop(0)))
            else:
                unmatched.append(test)
        before = unmatched
        after = [test for tests in candidates.values() for test in tests]
    weakened = Weakened()
    can_compare = len(before) * len(after) <= MAX_COMPARISONS
    for test in before:
        if similar := next((other for other in after if can_compare and _is_similar(test, other)), None):
            after.remove(similar)
            pairs.append((test, similar))
        else:
            weakened.removed.append(test)
    weakened.skipped = [new for old, new in pairs if new.skips > old.skips]
    return weakened


def _is_similar(one: TestCase, other: TestCase) -> bool:
    matcher = SequenceMatcher(None, one.body[:2000], other.body[:2000], autojunk=False)
    return matcher.quick_ratio() >= MIN_SIMILARITY and matcher.ratio() >= MIN_SIMILARITY
