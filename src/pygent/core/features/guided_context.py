"""Gives a small model the project's listing, and the files that a task names."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import replace

from pygent.core.attachments import Attachment, attach
from pygent.core.parts import Feature, Turn
from pygent.errors import PygentError
from pygent.messages import UserMessage, attachment_section, split_attachments
from pygent.workspace.listing import list_files

MAX_LISTED = 40
MAX_FILES = 4
MAX_BYTES = 6000  # For all files of one message.


class GuidedContext(Feature):
    """Adds to the user's messages when the model gets guided steps. Larger models look for themselves."""

    async def before_message(self, turn: Turn, message: UserMessage) -> UserMessage:
        """Attach the small files that the message names, under the read rules, and a listing to the first message."""
        if message.automatic or not self.parts.provider.is_guided:
            return message
        return replace(message, text=message.text + await asyncio.to_thread(self._sections, message.text))

    def _sections(self, text: str) -> str:
        parts = self.parts
        names: list[str] = []
        with suppress(PygentError, OSError):
            names = sorted(list_files(parts.workspace), key=lambda name: (name.count("/"), name))
        sections = ""
        if names and not any(message.role == "assistant" for message in parts.session.messages):
            more = [f"and {len(names) - MAX_LISTED:,} more"] if names[MAX_LISTED:] else []
            sections = attachment_section("the project's files", "\n".join(names[:MAX_LISTED] + more))
        task, attached = split_attachments(text)
        words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", task)}
        named = [name for name in names if {name, os.path.basename(name)} & words and name not in attached]
        room = MAX_BYTES
        for name in named[:MAX_FILES]:
            with suppress(PygentError, OSError):
                if (size := (parts.workspace.root / name).stat().st_size) <= room:
                    sections += attach([Attachment(name)], parts.workspace, parts.settings)[0]
                    room -= size
        return sections
