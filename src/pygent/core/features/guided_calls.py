"""Fits the tools to a small model: which it gets, how its edits are read, and a second try after a failure."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import replace

from pygent.config.text import decode
from pygent.core.parts import AgentContext, Feature, Turn
from pygent.errors import PygentError
from pygent.messages import ToolCall, ToolMessage, UserMessage, split_attachments
from pygent.tools.context import ToolResult
from pygent.workspace import files
from pygent.workspace.checks.runner import Runner
from pygent.workspace.listing import list_files

AFTER_FAILURE = "Your last step failed, and no file has changed. If the task needs a change, try another way now."
AFTER_SYNTAX_ERROR = "{} has a syntax error. Write the whole file again, correctly, with create_file."


class GuidedCalls(Feature):
    """Acts only when the model gets guided steps."""

    def __init__(self, parts: AgentContext) -> None:
        super().__init__(parts)
        self._may_remind = True
        self._broken: tuple[str, ...] = ()

    async def before_turn(self, turn: Turn) -> None:
        """Load the remaining file tools, since a guided model cannot look for tools, and no tests that cannot run."""
        self._may_remind = True
        self._broken = ()
        tools = self.parts.tools
        if self.parts.provider.is_guided:
            for name in filter(tools.find, ("delete_file", "move_file", "run_tests")):
                tools.load(name)
            if not await asyncio.to_thread(self._has_tests):
                tools.unload("run_tests")

    async def before_call(self, turn: Turn, call: ToolCall) -> ToolCall:
        """Read an edit as a small model means it. It can add to a file only once it has seen it."""
        arguments = call.arguments
        old, new = arguments.get("old_string"), arguments.get("new_string")
        if self.parts.provider.is_guided and call.name == "edit_file" and isinstance(old, str) and isinstance(new, str):
            workspace = self.parts.workspace
            with suppress(PygentError, OSError):
                name = workspace.name(workspace.resolve(str(arguments.get("path"))))
                if not os.path.isabs(name) and workspace.searchable(name) and (old or self._has_seen(name)):
                    old, new = _meant_edit(decode(await files.read(workspace, name)).text, old, new)
                    return replace(call, arguments=arguments | {"old_string": old, "new_string": new})
        return call

    async def after_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        """Note the files that the latest edit broke."""
        if result.diff:
            self._broken = result.files_with_syntax_errors
        return result

    async def after_step(self, turn: Turn) -> None:
        """Send a model back, once, that stops at a failed call or a syntax error."""
        parts = self.parts
        if turn.reply.tool_calls or parts.inbox or not (self._may_remind and parts.provider.is_guided):
            return
        last = parts.session.messages[-2]
        if self._broken:
            parts.inbox.append(UserMessage(AFTER_SYNTAX_ERROR.format(self._broken[0]), automatic=True))
        elif isinstance(last, ToolMessage) and not (last.ok or last.refused or turn.files_changed):
            parts.inbox.append(UserMessage(AFTER_FAILURE, automatic=True))
        self._may_remind = not parts.inbox

    def _has_seen(self, name: str) -> bool:
        parts = self.parts
        sent = (message.text for message in parts.session.messages if isinstance(message, UserMessage))
        is_read = parts.workspace.root / name in parts.workspace.known
        return is_read or any(name in split_attachments(text)[1] for text in sent)

    def _has_tests(self) -> bool:
        from pygent.context.code.test_cases import is_test_path

        with suppress(PygentError, OSError):
            runner = Runner.of(self.parts.settings)
            is_assumed = runner.detected and "pytest" in runner.command  # As it is for every Python project.
            return not is_assumed or any(map(is_test_path, list_files(self.parts.workspace)))
        return False


def _meant_edit(text: str, old: str, new: str) -> tuple[str, str]:
    """An edit with no old text adds to the end. Several lines that are written as one match where they are unique."""
    if new and not old:
        return text, f"{text.rstrip()}\n{new.rstrip()}\n"
    if old not in text and "\n" not in old:
        places = re.findall(r"\s+".join(map(re.escape, old.split())), text)
        if len(places) == 1 and "\n" in places[0]:
            return places[0], _with_spacing_of(places[0], new.strip())
    return old, new


def _with_spacing_of(original: str, new: str) -> str:
    """Break the new text into lines as the original is, if it has as many words."""
    words = new.split()
    if "\n" in new or len(words) != len(original.split()):
        return new
    return re.sub(r"\S+", lambda _: words.pop(0), original)
