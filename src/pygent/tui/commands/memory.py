"""The command for what is remembered across sessions."""

import asyncio

from pygent.core.features.memory import Memory
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import Choose, EditText


@command("memory", "[TEXT | @FILE]")
async def memory(app: PygentApp, text: str) -> None:
    """Edit or delete what is remembered, or add a fact or a document."""
    store = app.agent.parts.feature(Memory).store
    if text.startswith("@"):
        path = app.agent.parts.workspace.resolve(text[1:].strip('"'))
        app.say(f"Remembered as {await asyncio.to_thread(store.add_document, path)}.")
    elif text:
        app.say(f"Remembered as {await asyncio.to_thread(store.add, text)}.")
    elif not (notes := await asyncio.to_thread(store.notes)):
        app.say("Nothing is remembered yet. /memory TEXT adds a fact, and /memory @FILE a document.")
    elif (chosen := await app.push_screen_wait(Choose("Memory", [note.line for note in notes]))) is not None:
        note = notes[chosen]
        match await app.push_screen_wait(Choose(note.id, ["Edit", "Delete"], note.text[:2000])):
            case 0 if (edited := await app.push_screen_wait(EditText(note.id, note.text))) is not None:
                await asyncio.to_thread(store.edit, note.id, edited)
                app.say(f"Changed {note.id}.")
            case 1:
                await asyncio.to_thread(store.delete, note.id)
                app.say(f"Forgot {note.id}.")
