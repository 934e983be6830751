"""Reports the tests that a turn removed or newly skipped."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pygent.config.text import plain_text
from pygent.core.parts import AgentContext, Feature, Turn

# Gives changed files' earlier contents, with None for one that did not exist.
EarlierContents = Callable[[Iterable[str]], Mapping[str, bytes | None]]


class WeakenedTests(Feature):
    """Compares the tests in each changed file with those in undo's copy of it. Nothing is run."""

    def __init__(self, parts: AgentContext, contents_at_turn_start: EarlierContents) -> None:
        super().__init__(parts)
        self._contents_at_turn_start = contents_at_turn_start

    async def after_turn(self, turn: Turn) -> None:
        """Add what was found to the turn's result."""
        if turn.files_edited:
            await asyncio.to_thread(note_weakened, turn, self.parts.workspace.root, self._contents_at_turn_start)


def note_weakened(turn: Turn, root: Path, earlier_contents: EarlierContents) -> None:
    """Add to a turn the tests that its edited files have lost. Blocks."""
    from pygent.context.code.languages import language_of
    from pygent.context.code.store import read_source
    from pygent.context.code.test_cases import find_tests
    from pygent.context.code.test_changes import find_weakened

    names = sorted(filter(language_of, turn.files_edited))
    before = []
    for name in names:
        with suppress(OSError):
            if content := earlier_contents([name]).get(name):
                before += find_tests(name, plain_text(content).encode(errors="replace"))
    if before:
        weakened = find_weakened(before, [t for name in names for t in find_tests(name, read_source(root / name))])
        turn.tests_weakened = weakened.paths
        turn.notes += weakened.notes
