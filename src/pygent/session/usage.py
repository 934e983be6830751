"""Totals a session's tokens and cost."""

from pygent.messages import AssistantMessage, Usage
from pygent.session.models import Entry, Session

OUTCOME_RECORD = "outcome"  # How a turn ended. Its usage also counts summaries and sub-agents.
USAGE_RECORD = "usage"  # What a request outside any turn consumed, such as `/compact`.
COMPACTION_RECORD = "compaction"


class UsageCounter:
    """Keeps a running total, and reads only the session's new entries.

    Attributes:
        context_tokens: The conversation's size at the latest reply, or None if compaction has changed it since.
    """

    _counted: int

    def __init__(self) -> None:
        self._reset(None)

    @property
    def total(self) -> Usage:
        """The usage of the session's current branch."""
        return self._finished + self._current_turn

    def catch_up(self, session: Session) -> None:
        """Count what is new. After a rewind, or for another session, start again."""
        if session.branch is not self._branch:
            self._reset(session.branch)
        for entry in session.branch[self._counted :]:
            self._count(entry)
        self._counted = len(session.branch)

    def _reset(self, branch: list[Entry] | None) -> None:
        self._branch = branch
        self._counted = 0
        self._finished = Usage()
        self._current_turn = Usage()
        self.context_tokens: int | None = 0

    def _count(self, entry: Entry) -> None:
        if isinstance(entry.message, AssistantMessage):
            usage = entry.message.usage
            self._current_turn += usage
            self.context_tokens = usage.input_tokens + usage.output_tokens or self.context_tokens
        elif entry.type == OUTCOME_RECORD:
            self._finished += Usage(**entry.data["usage"]) if "usage" in entry.data else self._current_turn
            self._current_turn = Usage()
        elif entry.type == USAGE_RECORD:
            self._finished += Usage(**entry.data)
        elif entry.type == COMPACTION_RECORD:
            self.context_tokens = None
