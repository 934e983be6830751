"""Sends the instructions for a subfolder, or for some files, with the first such file that the model works on."""

import asyncio
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from pygent.config.first_time import not_shown_before
from pygent.context.instructions import Instruction, Instructions
from pygent.core.action import Action
from pygent.core.parts import AgentContext, CallNext, Feature, Turn
from pygent.events import Notice
from pygent.messages import Message, UserMessage
from pygent.tools.context import ToolResult
from pygent.tools.filesystem import read_file


class FolderInstructions(Feature):
    """Sends each text once. It looks in the conversation, so resume and rewind just work."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._instructions: Instructions | None = None
        self._reported: set[str] = set()

    async def before_turn(self, turn: Turn) -> None:
        """Read the instruction files again, and report those that cannot be used."""
        self._instructions = Instructions(self.parts.settings, self.parts.workspace.searchable)
        self._report(self._instructions.problems)

    async def around_call(self, turn: Turn, action: Action, call_next: CallNext) -> ToolResult:
        """Send the instructions that apply to the files that a call has read or written, the nearest last."""
        result = await call_next()
        files = action.targets("read" if action.tool.name == read_file.name else "write")
        if result.ok and (instructions := self._instructions):
            for file in files:
                for instruction in await asyncio.to_thread(instructions.for_file, Path(file)):
                    self._send(instruction)
            self._report(instructions.problems)
        return result

    def _send(self, instruction: Instruction) -> None:
        which = "in its folder" if instruction.scope.always else f"that match {', '.join(instruction.scope.globs)}"
        heading = f"# Instructions from {instruction.name}, for the files {which}\n\n"
        text = instruction.cut_to(self.parts.output_limit).text
        sent = _lasting_texts(chain(self.parts.inbox, self.parts.session.messages))
        if not any(heading in earlier for earlier in sent):
            if same := next((earlier for earlier in sent if earlier.endswith(f"\n\n{text}")), None):
                text = f"The same as: {same.splitlines()[0].removeprefix('# ')}"
            self.parts.inbox.append(UserMessage(heading + text, automatic=True, lasting=True))

    def _report(self, problems: list[str]) -> None:
        new = [problem for problem in problems if problem not in self._reported]
        self._reported.update(new)
        for problem in not_shown_before(self.parts.settings.root, new):
            self.parts.emit(Notice(problem, "warning"))


def sent_instructions(messages: Iterable[Message]) -> list[str]:
    """Return the names of the instruction files that were sent in a conversation."""
    headings = (re.match("# Instructions from (.*), for the files ", text) for text in _lasting_texts(messages))
    return [heading[1] for heading in headings if heading]


def _lasting_texts(messages: Iterable[Message]) -> list[str]:
    return [message.text for message in messages if isinstance(message, UserMessage) and message.lasting]
