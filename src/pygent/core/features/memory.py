"""Lets the model remember things, and recall them in later sessions."""

import asyncio
from functools import cached_property
from typing import Literal

from pygent.context.memory import MemoryStore, Scope
from pygent.core.parts import Feature, Turn
from pygent.errors import UsageError, explain
from pygent.events import Notice
from pygent.messages import ToolRisk
from pygent.tools.base import tool


class Memory(Feature):
    """The `remember` and `recall` tools, and the digest in the prompt."""

    _digest = _read_for = ""

    @cached_property
    def store(self) -> MemoryStore:
        """The store of notes."""
        return MemoryStore(self.parts.settings.root)

    async def before_turn(self, turn: Turn) -> None:
        """Read the digest once per session, so that the prompt is stable. Unreadable memory is only a warning."""
        if self._read_for == self.parts.session.id:
            return
        self._read_for = self.parts.session.id
        try:
            self._digest = await asyncio.to_thread(self.store.digest)
        except (UsageError, OSError) as error:
            self.parts.emit(Notice(explain(error), "warning"))

    def prompt(self) -> str:
        """Return the digest."""
        return self._digest

    @tool(risk=ToolRisk.MEDIUM, deferred=True)
    def remember(
        self, text: str, kind: Literal["fact", "correction", "pattern"] = "fact", scope: Scope = "project"
    ) -> str:
        """Keep a lasting fact, a correction from the user, or a code pattern in memory for later sessions."""
        return f"Remembered as {self.store.add(text, kind, scope)}."

    @tool(risk=ToolRisk.LOW, deferred=True)
    def recall(self, query: str) -> str:
        """Search the memory of earlier sessions, and the user's documents, by keywords."""
        found = [f"[{note.id} {note.title or note.kind}]\n{note.text}" for note in self.store.search(query)]
        return "\n\n".join(found) or "Nothing in memory matches."
