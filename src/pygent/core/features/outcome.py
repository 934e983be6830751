"""Records how each turn ended, which a replay could not tell from the messages."""

from dataclasses import asdict

from pygent.core.parts import Feature, Turn
from pygent.session.usage import OUTCOME_RECORD


class Outcome(Feature):
    """Records each turn's status, test verdict, usage and changed files in the session."""

    async def after_turn(self, turn: Turn) -> None:
        """Record the turn's outcome, unless the session is otherwise empty."""
        if self.parts.session.entries:
            ending = {"status": turn.status, "error": turn.error, "checks": turn.checks, "usage": asdict(turn.usage)}
            changes = {
                "files_changed": sorted(turn.files_changed),
                "tests_weakened": turn.tests_weakened,
                "notes": turn.notes,
                "proof": turn.proof,
                "draft": turn.draft,
            }
            self.parts.session.record(OUTCOME_RECORD, ending | changes)
