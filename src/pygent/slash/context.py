"""Commands for what fills the model's context window, and for what is remembered across sessions."""

import asyncio
import os
import re
from pathlib import Path

from pygent.context.instructions import Instructions
from pygent.context.memory import MemoryStore, Note
from pygent.core.features.folder_instructions import sent_instructions
from pygent.errors import CancelledByUserError, UsageError
from pygent.runtime import Agent
from pygent.session.format import to_markdown
from pygent.slash.command import UI, command

BAR_WIDTH = 16
_MEMORY_VERBS = ("list", "add", "show", "edit", "delete")  # As in `pygent memory`. Alone, they are not facts.


@command("compact", "[FOCUS]", is_slow=True)
async def compact(agent: Agent, ui: UI, focus: str) -> None:
    """Summarise the conversation to free up the context window."""
    if ui.can_ask:
        ui.notify("Summarising. A message sent now waits for it.")
    try:
        usage = await agent.compact(focus)
    except CancelledByUserError:
        if not ui.can_ask:
            raise
        ui.notify("Interrupted. The conversation is as it was.")
    else:
        ui.notify(f"The model now sees a summary, which /summary shows · {usage}")


@command("summary", "[undo]")
async def summary(agent: Agent, ui: UI, text: str) -> None:
    """Read, edit or undo the summary that replaces earlier messages."""
    compaction = agent.features.compaction
    if text == "undo":
        compaction.undo_summary()
        ui.notify("The model sees those messages again, for as long as they fit.")
    elif text:
        raise UsageError("Write /summary to read or edit it, or /summary undo.")
    elif not compaction.state.summarised:
        ui.notify("There is no summary: the model sees the whole conversation. /compact makes one.")
    elif not ui.can_ask:
        ui.notify(compaction.state.summary)
    elif (edited := await ui.edit("Summary", compaction.state.summary)) is not None:
        compaction.edit_summary(edited)
        ui.notify("The model will see your version.")


@command("context", during_turn=True)
async def context(agent: Agent, ui: UI, _text: str) -> None:
    """Show what fills the model's context window, and which instruction files are loaded."""
    compaction = agent.features.compaction
    await compaction.learn_context_window()
    sizes = compaction.context_usage()
    total = sizes.total()
    limit = compaction.context_window
    share = f"of {limit:,} ({total / limit:.0%})" if limit else "of a context window whose size is unknown"
    rows = [f"{label:<14}{size:>9,}  {'█' * round(BAR_WIDTH * size / total)}" for label, size in sizes.most_common()]
    instructions = await asyncio.to_thread(Instructions, agent.settings, agent.parts.workspace.searchable)
    files = dict(instructions.report()) | dict.fromkeys(sent_instructions(agent.session.messages), "sent")
    listed = [*(f"  {name}: {use}" for name, use in files.items()), *(f"  {text}" for text in instructions.problems)]
    ui.notify("\n".join([f"About {total:,} tokens {share}", *rows, *(["", "Instructions", *listed] if listed else [])]))


@command("agents", "[ID]", during_turn=True)
async def agents(agent: Agent, ui: UI, session_id: str) -> None:
    """Read the conversation of one of this session's sub-agents."""
    if not session_id:
        summaries = await asyncio.to_thread(agent.store.sub_agents, agent.session.id)
        if not summaries:
            ui.notify("No sub-agent has run in this session.")
            return
        chosen = await ui.select("Sub-agents", [f"{summary.id}  {summary.title}" for summary in summaries])
        if chosen is None:
            return
        session_id = summaries[chosen].id
    ui.notify(to_markdown(await asyncio.to_thread(agent.store.read, session_id)))


@command("memory", "[TEXT | @FILE | show ID | edit ID | delete ID]")
async def memory(agent: Agent, ui: UI, text: str) -> None:
    """Edit or delete what is remembered, or add a fact or a document."""
    store = agent.features.memory.store
    if named := re.fullmatch(r"(show|edit|delete) ([pu]\d+)", text):
        await _act_on_note(ui, store, await asyncio.to_thread(store.get, named[2]), named[1])
    elif text.startswith("@"):
        path = await asyncio.to_thread(_document_path, agent.settings.root, text[1:])
        ui.notify(f"Remembered as {await asyncio.to_thread(store.add_document, path)}.")
    elif text and text not in _MEMORY_VERBS:
        ui.notify(f"Remembered as {await asyncio.to_thread(store.add, text)}.")
    elif not (notes := await asyncio.to_thread(store.notes)):
        ui.notify("Nothing is remembered yet. /memory TEXT adds a fact, and /memory @FILE a document.")
    elif not ui.can_ask:
        ui.notify("\n".join(note.line for note in notes))
    elif (chosen := await ui.select("Memory", [note.line for note in notes])) is not None:
        await _act_on_note(ui, store, notes[chosen], "show")


def _document_path(root: Path, written: str) -> Path:
    return (root / os.path.expanduser(written.strip('"'))).resolve()


async def _act_on_note(ui: UI, store: MemoryStore, note: Note, verb: str) -> None:
    if ui.can_ask:
        chosen = await ui.select(note.id, ["Edit", "Delete"], note.text[:2000])
        verb = "" if chosen is None else ("edit", "delete")[chosen]
    if verb == "show":
        ui.notify(note.text)
    elif verb == "delete":
        await asyncio.to_thread(store.delete, note.id)
        ui.notify(f"Forgot {note.id}.")
    elif verb == "edit" and (edited := await ui.edit(note.id, note.text)) is not None:
        await asyncio.to_thread(store.edit, note.id, edited)
        ui.notify(f"Changed {note.id}.")
