"""The prompt for an approval: all that would run or be written, and the keys that answer."""

import json
import re
from dataclasses import replace
from functools import partial
from typing import Any

from textual.app import App

from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.errors import UsageError
from pygent.messages import printable
from pygent.tui.approval import answers
from pygent.tui.approval.prompt import Choice, Menu, Paragraph, Prompt
from pygent.tui.drawing.canvas import Drawable, count, one_line
from pygent.tui.drawing.code import Code, code_pieces, diff_pieces

ALL_EDITS = "Switch to edits mode? Files in the project are then edited without approval."
UNSANDBOXED = "This runs with your full rights: it can read and change your files anywhere, and reach any host."
NO = ("n", "no")
_NOT_A_REASON = ("y", "yes", "a", "w", "e", "h")


def approval_prompt(app: App[Any], request: ApprovalRequest) -> Prompt[Decision]:
    """Build the prompt. For a large diff this is slow."""
    prompt = Prompt(
        title=f"{one_line(request.name)} · {request.risk.name} risk",
        subtitle=one_line(request.reason),
        style="call",
        body=_pieces(request),
        menu=_menu(app, request),
        read_text=_refusal,
        placeholder="Press a key above, or type why not",
        enter_does="refuses, and tells the model why",
    )
    if request.host:
        place = ":".join(map(str, filter(None, [request.host, request.arguments.get("port")])))
        body = [Paragraph(f"This command wants to connect to {place}.", "primary"), *prompt.body]
        return replace(prompt, title="Network access", style="host", body=body, forwards_text=True)
    if request.leaves_sandbox:
        body = [Paragraph(UNSANDBOXED, "error"), *prompt.body]
        return replace(prompt, title=f"Leave the sandbox? · {one_line(request.name)}", style="unsandboxed", body=body)
    return prompt


def _menu(app: App[Any], request: ApprovalRequest) -> Menu[Decision]:
    approves = "approve for this command" if request.host else "approve"
    choices: dict[str, Choice[Decision]] = {
        "y": Choice.of("approve outside the sandbox" if request.leaves_sandbox else approves, Decision(approved=True)),
        "n": Choice.of("refuse", Decision(approved=False)),
    }
    if not request.host:
        choices["e"] = Choice("edit", partial(answers.edit, app, request))
    if request.changes:
        choices["h"] = Choice("hunks", partial(answers.pick_hunks, app, request))
    if request.offers_edits:
        confirm: Choice[Decision] = Choice.of("approve this and all later edits", Decision(True, allow_edits=True))
        choices["a"] = Choice.of("all edits", Menu({"y": confirm, "n": Choice.of("go back", None)}, ALL_EDITS))
    if request.rules:
        choices["w"] = Choice.of("always", _always(app, request.rules))
    return Menu(choices)


def _always(app: App[Any], rules: tuple[str, ...]) -> Menu[Decision]:
    """One confirmation for all the rules that a call needs."""

    async def edit() -> Menu[Decision]:
        return _always(app, await answers.edit_rules(app, rules) or rules)

    choices: dict[str, Choice[Decision]] = {
        "s": Choice.of("for this session", Decision(approved=True, rules=rules, scope="session")),
        "p": Choice.of("for this project", Decision(approved=True, rules=rules, scope="project")),
        "e": Choice("edit", edit),
        "n": Choice.of("go back", None),
    }
    return Menu(choices, f"Always allow {', '.join(rules)}?")


def _refusal(text: str) -> Decision:
    if text.lower() in _NOT_A_REASON:  # The habit of "y" and Enter must neither approve nor refuse.
        raise UsageError(f"Press {text[0].lower()} by itself, without Enter.")
    return Decision(approved=False, reason="" if text.lower() in NO else text)


def _pieces(request: ApprovalRequest) -> list[Drawable]:
    """Return everything that would run or be written: the command, the diff, and any other argument."""
    pieces: list[Drawable] = [*code_pieces(_unpadded(request.command), "bash")] if request.command else []
    if request.host:
        return pieces
    if request.changes:
        unchanged = [Code(f"{change.name} (no line changes)") for change in request.changes if not change.diff]
        return [*pieces, *unchanged, *diff_pieces(request.diff)]
    for name, value in request.arguments.items():
        if value != request.command and not (request.leaves_sandbox and name == "outside_sandbox"):
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            pieces += code_pieces(_unpadded(f"{name}: {shown}"))
    return pieces or [Code("(no arguments)")]


def _unpadded(text: str) -> str:
    """Replace long runs of white space with a count, since they could push the rest out of sight."""

    def counted(run: re.Match[str]) -> str:
        breaks = run[0].count("\n")
        if breaks > 3:
            return f"\n⟨{count(breaks - 1, 'blank line')}⟩\n"
        return "\n" * breaks + f" ⟨{count(len(run[0]) - breaks, 'space')}⟩ " if len(run[0]) > 60 else run[0]

    return re.sub(r"\s{4,}", counted, printable(text))
