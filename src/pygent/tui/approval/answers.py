"""The answers that need a dialog. Each returns None if the user cancels, and the approval stays open."""

import asyncio
import json
from typing import Any

from textual.app import App

from pygent.config.rules import Rule
from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.errors import UsageError
from pygent.extensions.stops import read_arguments
from pygent.messages import printable
from pygent.tui.approval.hunks import HunkPicker
from pygent.tui.approval.revision import Revision
from pygent.tui.dialogs import Choose, EditText

MAX_EDIT_BYTES = 500_000
SAVE = "Ctrl+S approves this version. The model is told what you changed."


async def pick_hunks(app: App[Any], request: ApprovalRequest) -> Decision | None:
    """Let the user accept some hunks and reject others."""
    revisions = await asyncio.to_thread(lambda: [Revision(change) for change in request.changes])
    if not any(revision.hunks for revision in revisions):
        raise UsageError("No line changes, so there are no hunks to choose from. Use y or n.")
    if (contents := await app.push_screen_wait(HunkPicker(revisions))) is None:
        return None
    if all(contents.get(change.name) == (change.before or b"") for change in request.changes):
        return Decision(approved=False, reason="every hunk was rejected")
    return Decision(approved=True, contents=contents)


async def edit(app: App[Any], request: ApprovalRequest) -> Decision | None:
    """Let the user change the proposed text, the command, or else the arguments."""
    if request.changes:
        return await _edit_file(app, request)
    is_command = bool(request.command) and request.arguments.get("command") == request.command
    text = printable(request.command) if is_command else json.dumps(request.arguments, indent=2)
    title = "Edit the command" if is_command else "Edit the arguments"
    words = SAVE
    while (edited := await app.push_screen_wait(EditText(title, text, words))) is not None:
        if is_command:
            return Decision(approved=True, arguments=request.arguments | {"command": edited})
        try:
            return Decision(approved=True, arguments=read_arguments(text := edited))
        except UsageError as error:
            words = str(error)
    return None


async def edit_rules(app: App[Any], rules: tuple[str, ...]) -> tuple[str, ...] | None:
    """Let the user change the rules that would be saved."""
    text = printable("\n".join(rules))
    words = "Calls that match these rules will run without asking. Write one on each line. * stands for anything."
    while (edited := await app.push_screen_wait(EditText("Always allow", text, words))) is not None:
        text = edited
        try:
            return tuple(str(Rule.parse(line.strip())) for line in text.split("\n") if line.strip())
        except UsageError as error:
            words = str(error)
    return None


async def _edit_file(app: App[Any], request: ApprovalRequest) -> Decision | None:
    names = [change.name for change in request.changes]
    if (chosen := await app.push_screen_wait(Choose("Edit which file?", names)) if names[1:] else 0) is None:
        return None
    if len(request.changes[chosen].after) > MAX_EDIT_BYTES:
        raise UsageError(f"{names[chosen]} is too large to edit here. Choose hunks with h, or refuse with a reason.")
    revision = await asyncio.to_thread(Revision, request.changes[chosen])
    text = revision.text
    words = SAVE
    line = revision.hunks[0][2] if revision.hunks else 0
    while (edited := await app.push_screen_wait(EditText(names[chosen], text, words, line=line))) is not None:
        try:
            after = revision.edited(text := edited)
            return Decision(approved=True, contents={} if after == revision.change.after else {names[chosen]: after})
        except UsageError as error:
            words = str(error)
    return None
