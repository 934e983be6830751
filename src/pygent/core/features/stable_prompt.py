"""Keeps the start of every request the same for a whole session, across resumes too."""

import asyncio
from dataclasses import replace

from pygent.context.prompt import describe_change, system_prompt
from pygent.context.snapshot import snapshot
from pygent.core.loop import build_request
from pygent.core.parts import AgentContext, Feature, Turn
from pygent.core.providers.base import Request
from pygent.events import MessageSent
from pygent.messages import SystemMessage, UserMessage
from pygent.session.models import Entry
from pygent.session.prompts import StoredPrompt, read_prompt, record_prompt


class StablePrompt(Feature):
    """Stores the system prompt and the loaded tools in the session. A later change to the prompt becomes a message.

    Prompt caches depend on this, and so does Claude's thinking.
    """

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._branch: list[Entry] | None = None
        self._stored = StoredPrompt()
        self._snapshot: asyncio.Future[str]

    async def before_turn(self, turn: Turn) -> None:
        """Load what the session stored, and tell the model if its instructions have changed since."""
        parts = self.parts
        if parts.session.branch is not self._branch:  # This is another session, or it was rewound.
            self._branch = parts.session.branch
            self._stored = read_prompt(parts.session, parts.settings.root)
        parts.tools.restore(self._stored.tools)
        if self._stored.system is None:
            self._snapshot = asyncio.get_running_loop().run_in_executor(None, snapshot, parts.settings)
        parts.prompt = system_prompt(parts.settings, parts.workspace.searchable)
        current = build_request(parts).messages[0].text
        if self._stored.instructions not in (None, current):
            note = UserMessage(describe_change(self._stored.instructions or "", current), automatic=True, lasting=True)
            parts.session.add(note)
            parts.emit(MessageSent(note.text, automatic=True))
            self._stored.instructions = current
            record_prompt(parts.session, parts.settings.root, text=current)

    async def before_request(self, turn: Turn, request: Request) -> Request:
        """Send the session's own system prompt, and record what is new."""
        parts = self.parts
        stored = self._stored
        new: dict[str, object] = {}
        if stored.system is None:
            new["text"] = stored.instructions = request.messages[0].text
            new["system"] = stored.system = f"{stored.instructions}\n\n{await self._snapshot}"
        names = {tool["spec"]["function"]["name"] for tool in stored.tools}
        if added := [spec for spec in request.tools if spec["function"]["name"] not in names]:
            new["tools"] = tools = [
                {"spec": spec, "source": parts.tools.get(spec["function"]["name"]).source} for spec in added
            ]
            stored.tools += tools
        if new:
            record_prompt(parts.session, parts.settings.root, **new)
        return replace(request, messages=[SystemMessage(stored.system), *request.messages[1:]])
