"""Commands that review and take back what the agent did."""

import asyncio
from datetime import datetime

from pygent.errors import UsageError, did_you_mean
from pygent.session.models import Entry, opening_words
from pygent.tui.app import PygentApp
from pygent.tui.commands import command
from pygent.tui.dialogs import Choose
from pygent.tui.drawing.canvas import count
from pygent.tui.input.attachments import without_attachments
from pygent.tui.screens.review import Review
from pygent.workspace.undo.history import History
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.review import by_file

BOTH, FILES, CONVERSATION = "Take back the files and the conversation", "Only the files", "Only the conversation"


@command("undo", "[--force]")
async def undo(app: PygentApp, text: str) -> None:
    """Take back the latest turn that changed files."""
    _tell(app, await asyncio.to_thread(_history(app).undo, app.agent.parts.session.id, force=_forced(text)))


@command("redo", "[--force]")
async def redo(app: PygentApp, text: str) -> None:
    """Put back what the latest undo took back."""
    _tell(app, await asyncio.to_thread(_history(app).redo, force=_forced(text)))


@command("checkpoint", "NAME")
async def checkpoint(app: PygentApp, text: str) -> None:
    """Name this point, to rewind to it later."""
    if not (name := " ".join(text.split())[:60]):
        raise UsageError("Give the checkpoint a name, as in: /checkpoint tests pass")
    app.agent.parts.session.record("checkpoint", {"name": name})
    app.say(f'Checkpoint "{name}" is set. /rewind goes back to it.')


@command("rewind", "[NAME]")
async def rewind(app: PygentApp, text: str) -> None:
    """Go back to a message or a checkpoint: files, conversation or both."""
    session, history = app.agent.parts.session, _history(app)
    if not (point := await _pick(app, " ".join(text.split())[:60])):
        return
    since = {entry.id for entry in session.entries[session.entries.index(point) :]}
    pieces = await asyncio.to_thread(history.standing, since)
    plan = await asyncio.to_thread(history.preview, pieces)
    dropped = sum(bool(opening_words(entry.message)) for entry in session.branch if entry.id in since)
    words = f"The conversation goes back by {count(dropped, 'message')} of yours. "
    words += "The files:" if pieces else "The agent has changed no file since."
    choices = [BOTH, FILES, CONVERSATION] if pieces else [CONVERSATION]
    preview = str(Report(words, plan, is_preview=True))
    if (chosen := await app.push_screen_wait(Choose(f"Rewind to {_label(point)}", choices, preview))) is None:
        return
    report = None
    if choices[chosen] != CONVERSATION:
        report = await asyncio.to_thread(history.take_back, pieces, f"all since {_label(point)}")
    if choices[chosen] != FILES:
        _rewind_conversation(app, point)
    if report:
        _tell(app, report)


@command("diff")
async def diff(app: PygentApp, _text: str) -> None:
    """Review what the agent changed, and revert single files."""
    history, entries = _history(app), {entry.id for entry in app.agent.parts.session.entries}
    if not by_file(pieces := await asyncio.to_thread(history.standing, entries)):
        app.say("No change of the agent's stands in this session.")
        return
    await app.push_screen_wait(review := Review(history, entries, pieces))
    for report in review.reports:
        _tell(app, report)


async def _pick(app: PygentApp, name: str) -> Entry | None:
    points = app.agent.parts.session.checkpoints[::-1]
    if not points:
        raise UsageError("There is nothing to rewind to yet. Each message that you send is a checkpoint.")
    if name:
        named = {str(point.data.get("name")): point for point in reversed(points) if not point.message}
        if name not in named:
            raise UsageError(f'No checkpoint is named "{name}".{did_you_mean(name, named)} /rewind alone lists all.')
        return named[name]
    labels = [f"{datetime.fromtimestamp(point.time):%b %d %R}  {_label(point)}" for point in points]
    chosen = await app.push_screen_wait(Choose("Rewind to", labels))
    return None if chosen is None else points[chosen]


def _rewind_conversation(app: PygentApp, point: Entry) -> None:
    session = app.agent.parts.session
    way_back = f"pygent sessions fork {session.id} --at {session.branch[-1].id}"
    session.rewind(point)
    app.show_session()
    app.say(f"The conversation is back at {_label(point)}. To have it again as it was: {way_back}")
    if point.message and not app.main.composer.text:
        app.main.composer.put(without_attachments(point.message.text)[0])


def _label(point: Entry) -> str:
    if words := opening_words(point.message, 50):
        return f'"{words}"'
    return f'checkpoint "{point.data.get("name")}"'


def _history(app: PygentApp) -> History:
    return History(app.agent.parts.settings)


def _forced(text: str) -> bool:
    if text.strip() not in ("", "--force"):
        raise UsageError("This command takes --force or nothing. /rewind goes back further; /diff reverts one file.")
    return bool(text.strip())


def _tell(app: PygentApp, report: Report) -> None:
    plan = report.plan
    app.say(str(report), "warning" if plan.kept or plan.failed or plan.uncovered else "info")
