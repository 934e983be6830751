"""Commands that review and undo what the agent did."""

import asyncio
from datetime import datetime

from pygent.errors import UsageError, did_you_mean
from pygent.messages import split_attachments
from pygent.runtime import Agent
from pygent.session.models import Entry, describe_checkpoint, opening_words
from pygent.slash.command import UI, command
from pygent.workspace.undo.history import History
from pygent.workspace.undo.report import Report
from pygent.workspace.undo.review import diff_of, for_review

NO_CHANGES = "The agent has no changes to show in this session."
MAX_CHECKPOINT_NAME = 60
_REWIND_SCOPES = {
    "--both": "Rewind the files and the conversation",
    "--files": "Only the files",
    "--conversation": "Only the conversation",
}


@command("undo", "[--force]")
async def undo(agent: Agent, ui: UI, text: str) -> None:
    """Undo the latest turn that changed files, git or a snapshot."""
    show_report(ui, await agent.undo(force=_parse_force(text)))


@command("redo", "[--force]")
async def redo(agent: Agent, ui: UI, text: str) -> None:
    """Reverse the latest undo."""
    show_report(ui, await agent.redo(force=_parse_force(text)))


@command("checkpoint", "NAME")
async def checkpoint(agent: Agent, ui: UI, text: str) -> None:
    """Name this point, to rewind to it later."""
    name = " ".join(text.split())[:MAX_CHECKPOINT_NAME]
    if not name:
        raise UsageError("Give the checkpoint a name, as in: /checkpoint tests pass")
    agent.session.record("checkpoint", {"name": name})
    ui.notify(f'Checkpoint "{name}" is set. /rewind goes back to it.')


@command("rewind", "[NAME | NUMBER] [--both | --files | --conversation]")
async def rewind(agent: Agent, ui: UI, text: str) -> None:
    """Rewind the files, the conversation or both to a message or a checkpoint."""
    words = text.split()
    scope = next((word for word in words if word in _REWIND_SCOPES), None)
    point = await _choose_point(agent, ui, " ".join(word for word in words if word != scope)[:MAX_CHECKPOINT_NAME])
    if point is None or not (scope := scope or await _choose_scope(agent, ui, point)):
        return
    session = agent.session
    restore_command = f"pygent sessions fork {session.id} --at {session.branch[-1].id}"
    report = await agent.rewind(point, files=scope != "--conversation", conversation=scope != "--files")
    if scope != "--files":
        ui.session_changed(next_message=split_attachments(point.message.text)[0] if point.message else "")
        ui.notify(f"The conversation is back at {describe_checkpoint(point)}. To restore it, run: {restore_command}")
    elif not report:
        ui.notify("The agent has not changed any files since then.")
    if report:
        show_report(ui, report)


@command("diff", during_turn=True)
async def diff(agent: Agent, ui: UI, _text: str) -> None:
    """Show what the agent changed in this session."""
    files = for_review(await agent.changes())
    contents = History(agent.settings).store.contents
    diffs = await asyncio.to_thread(lambda: [diff_of(contents, changes) for changes in files.values()])
    ui.notify("".join(diffs).rstrip("\n") or NO_CHANGES)


def show_report(ui: UI, report: Report) -> None:
    """Show what an undo or a redo did, as a warning or an error if it left something out."""
    ui.notify(str(report), "error" if report.plan.failed else "info" if report.complete else "warning")


async def _choose_point(agent: Agent, ui: UI, name: str) -> Entry | None:
    points = agent.session.checkpoints[::-1]
    if not points:
        raise UsageError("There is nothing to rewind to yet. Each message that you send is a checkpoint.")
    named = {str(point.data.get("name")): point for point in reversed(points) if not point.message}
    if name in named:
        return named[name]
    if name.isdecimal() and 1 <= int(name) <= len(points):
        return points[int(name) - 1]
    if name:
        raise UsageError(f'No checkpoint is named "{name}".{did_you_mean(name, named)} /rewind alone lists all.')
    labels = [
        f"{number}. {datetime.fromtimestamp(point.time):%b %d %R}  {describe_checkpoint(point)}"
        for number, point in enumerate(points, 1)
    ]
    chosen = await ui.select("Rewind to", labels)
    return None if chosen is None else points[chosen]


async def _choose_scope(agent: Agent, ui: UI, point: Entry) -> str | None:
    """Show what a rewind would do, and ask how much of it to do."""
    changes = await agent.changes(since=point)
    plan = await asyncio.to_thread(lambda: History(agent.settings).preview(changes))
    branch = agent.session.branch
    dropped = sum(bool(opening_words(entry.message)) for entry in branch[branch.index(point) :])
    headline = f"The conversation goes back by {dropped} {'message' if dropped == 1 else 'messages'} of yours. "
    headline += "The files:" if changes else "The agent has not changed any files since."
    scopes = list(_REWIND_SCOPES) if changes else ["--conversation"]
    options = [_REWIND_SCOPES[scope] for scope in scopes] if ui.can_ask else scopes
    preview = str(Report(headline, plan, is_preview=True))
    chosen = await ui.select(f"Rewind to {describe_checkpoint(point)}", options, preview)
    return None if chosen is None else scopes[chosen]


def _parse_force(text: str) -> bool:
    if text not in ("", "--force"):
        raise UsageError("This command takes --force or nothing. /rewind goes back further; /diff reverts one file.")
    return bool(text)
