"""Sends a subfolder's `AGENTS.md` to the model with the first file that it reads there."""

import asyncio
from itertools import chain
from pathlib import Path

from pygent.config.reading import read_text
from pygent.context.prompt import agents_file
from pygent.core.action import Action
from pygent.core.parts import CallNext, Feature, Turn
from pygent.errors import UsageError
from pygent.events import Notice
from pygent.messages import UserMessage
from pygent.tools.context import ToolResult
from pygent.tools.filesystem import read_file


class FolderInstructions(Feature):
    """Sends each folder's instructions once. It looks in the conversation, so resume and rewind just work."""

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Send the instructions of each folder between the root and the file, the nearest last."""
        result = await call_next()
        if action.tool.name == read_file.name and result.ok:
            for path in await asyncio.to_thread(self._instruction_files, Path(action.targets("read")[0])):
                await self._send(path)
        return result

    def _instruction_files(self, target: Path) -> list[Path]:
        workspace = self.parts.workspace
        start = self.parts.settings.provenance.start_folder or workspace.root
        # The instructions of the folder that the user started in, and of those above it, are in the system prompt.
        folders = (folder for folder in reversed(target.parents) if not start.is_relative_to(folder))
        found = (agents_file(folder) for folder in folders if workspace.root in folder.parents)
        # A symlink could otherwise send any of the user's files to the model.
        return [
            path
            for path in found
            if path
            and (real := path.resolve()).is_relative_to(workspace.root)
            and workspace.searchable(workspace.name(real))
        ]

    async def _send(self, path: Path) -> None:
        name = self.parts.workspace.name(path)
        limit = self.parts.output_limit
        heading = f"# Instructions from {name}, for the files in its folder\n\n"
        if self._was_sent(heading):
            return
        try:
            text = (await asyncio.to_thread(read_text, path)).strip()
        except UsageError as error:
            self.parts.emit(Notice(str(error), "warning"))
            return
        if len(text) > limit:
            text = f"{text[:limit]}\n[Read {name} for the rest.]"
        if text and not self._was_sent(heading):  # Check again, since reads run concurrently.
            self.parts.inbox.append(UserMessage(heading + text, automatic=True, lasting=True))

    def _was_sent(self, heading: str) -> bool:
        messages = chain(self.parts.inbox, self.parts.session.messages)
        return any(isinstance(message, UserMessage) and heading in message.text for message in messages)
