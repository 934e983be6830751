"""Reports the tests that a turn removed or newly skipped."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from pygent.config.text import plain_text
from pygent.core.parts import AgentContext, Feature, Turn


class WeakenedTests(Feature):
    """Compares the tests in each changed file with those in undo's copy of it. Nothing is run.

    Args:
        parts: The agent's components.
        content_at_turn_start: Returns a changed file's earlier content, if it had any.
    """

    def __init__(self, parts: AgentContext, content_at_turn_start: Callable[[str], bytes | None]) -> None:
        super().__init__(parts)
        self._content_at_turn_start = content_at_turn_start

    async def after_turn(self, turn: Turn) -> None:
        """Add what was found to the turn's result."""
        if turn.files_edited:
            await asyncio.to_thread(self._compare, turn)

    def _compare(self, turn: Turn) -> None:
        from pygent.context.code.languages import language_of
        from pygent.context.code.store import read_source
        from pygent.context.code.test_cases import find_tests
        from pygent.context.code.test_changes import find_weakened

        names = sorted(filter(language_of, turn.files_edited))
        before = []
        for name in names:
            with suppress(OSError):
                if content := self._content_at_turn_start(name):
                    before += find_tests(name, plain_text(content).encode(errors="replace"))
        if before:
            root = self.parts.workspace.root
            weakened = find_weakened(before, [t for name in names for t in find_tests(name, read_source(root / name))])
            turn.tests_weakened = weakened.paths
            turn.notes += weakened.notes
