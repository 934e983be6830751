"""The command for what is remembered across sessions."""

import asyncio
import re

from pygent.context.memory import MemoryStore, Note
from pygent.core.features.memory import Memory
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import Choose, EditText


@command("memory", "[TEXT | @FILE]")
async def memory(app: PygentApp, text: str) -> None:
    """Edit or delete what is remembered, or add a fact or a document."""
    store = app.agent.parts.feature(Memory).store
    if named := re.fullmatch(r"(?:show|edit|delete) ([pu]\d+)", text):
        await _change(app, store, await asyncio.to_thread(store.get, named[1]))
    elif text.startswith("@"):
        path = app.agent.parts.workspace.resolve(text[1:].strip('"'))
        app.say(f"Remembered as {await asyncio.to_thread(store.add_document, path)}.")
    elif text not in ("", "list", "add", "show", "edit", "delete"):  # Words of `pygent memory` are no facts.
        app.say(f"Remembered as {await asyncio.to_thread(store.add, text)}.")
    elif not (notes := await asyncio.to_thread(store.notes)):
        app.say("Nothing is remembered yet. /memory TEXT adds a fact, and /memory @FILE a document.")
    elif (chosen := await app.push_screen_wait(Choose("Memory", [note.line for note in notes]))) is not None:
        await _change(app, store, notes[chosen])


async def _change(app: PygentApp, store: MemoryStore, note: Note) -> None:
    match await app.push_screen_wait(Choose(note.id, ["Edit", "Delete"], note.text[:2000])):
        case 0 if (edited := await app.push_screen_wait(EditText(note.id, note.text))) is not None:
            await asyncio.to_thread(store.edit, note.id, edited)
            app.say(f"Changed {note.id}.")
        case 1:
            await asyncio.to_thread(store.delete, note.id)
            app.say(f"Forgot {note.id}.")
