"""The approval request, shown above the input."""

import asyncio
import json
import re
import time
from typing import TYPE_CHECKING

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from pygent.errors import UsageError
from pygent.messages import printable
from pygent.tui.drawing.canvas import Drawable, count, one_line
from pygent.tui.drawing.code import Code, code_pieces, diff_pieces
from pygent.tui.drawing.theme import Palette
from pygent.tui.widgets.block_view import BlockView

if TYPE_CHECKING:
    from pygent.core.permissions.approval import ApprovalRequest, Decision

QUIET = 0.4  # Seconds that the request must be visible, with no typing, before a key answers it.
DRAFT_HOLDS_KEYS = "Keys go to your draft. Send it, or clear it with Ctrl+C, to answer."


class ApprovalPanel(Vertical):
    """Shows the whole command or diff. The input keeps the focus, and the app offers each key here first."""

    def __init__(self) -> None:
        super().__init__()
        self.request: ApprovalRequest | None = None
        self.body = BlockView[Drawable]()
        self.body.MORE = "↓ there is more · PgDn"
        self._keys = Static(id="approval-keys")
        self._answer: asyncio.Future[Decision] | None = None
        self.key_at = self._asked_at = 0.0
        self._drafting = self._answering = False
        self.display = False

    def compose(self) -> ComposeResult:
        """Build the body and the line of keys."""
        yield self.body
        yield self._keys

    async def ask(self, request: "ApprovalRequest") -> "Decision":
        """Show a request until it is answered."""
        self.body.fill(await asyncio.to_thread(_pieces, request), (0, 0))
        self.body.refresh(layout=True)
        self.border_title = Text(f"{one_line(request.name)} · {request.risk.name} risk")
        self.border_subtitle = Text(one_line(request.reason))
        self.request = request
        self._answer = asyncio.get_running_loop().create_future()
        self.display = True
        self._asked_at = time.monotonic()
        self._show_keys()
        try:
            return await self._answer
        finally:
            self.request = None
            self.display = False
            self.workers.cancel_node(self)
            if self._answering and len(self.app.screen_stack) > 1:
                self.app.pop_screen()

    def set_drafting(self, drafting: bool) -> None:
        """Record whether the input holds a draft, which then receives all keys."""
        if drafting != self._drafting:
            self._drafting = drafting
            self._show_keys()

    def takes(self, key: str, *, free: bool) -> bool:
        """Record a key press, and answer with it if the keyboard is `free`. A stray key must not answer."""
        now = time.monotonic()
        still_for = now - max(self.key_at, self._asked_at)
        self.key_at = now
        if not (free and self.request and still_for >= QUIET and key in _choices(self.request)) or self._answering:
            return False
        self._answering = True
        self._answer_with(key, self.request)
        return True

    @work
    async def _answer_with(self, key: str, request: "ApprovalRequest") -> None:
        from pygent.core.permissions.approval import Decision
        from pygent.tui.approval import answers

        longer = {"r": answers.refuse_with_reason, "h": answers.pick_hunks, "e": answers.edit, "w": answers.keep_rule}
        try:
            at_once = Decision(approved=key != "n", allow_edits=key == "a")
            decision = await longer[key](self.app, request) if key in longer else at_once
            if decision and self._answer and not self._answer.done():
                self._answer.set_result(decision)
        except UsageError as error:
            self.notify(printable(str(error)), severity="warning", markup=False)
        finally:
            self._answering = False

    def _show_keys(self) -> None:
        if not self.request:
            return
        palette = Palette.of(self.app.current_theme)
        keys = [
            Text.assemble((key, f"bold {palette.primary}"), f" {does}") for key, does in _choices(self.request).items()
        ]
        self._keys.update(Text(DRAFT_HOLDS_KEYS, palette.warning) if self._drafting else Text("  ").join(keys))


def _choices(request: "ApprovalRequest") -> dict[str, str]:
    choices = {"y": "approve", "n": "refuse", "r": "say why", "e": "edit"}
    offered = {
        "h": ("hunks", request.changes),
        "a": ("all edits", request.offers_edits),
        "w": ("always", request.rules),
    }
    return choices | {key: words for key, (words, on) in offered.items() if on}


def _pieces(request: "ApprovalRequest") -> list[Drawable]:
    """Return everything that would run or be written: the command, the diff, and any other argument."""
    pieces: list[Drawable] = [*code_pieces(_unpadded(request.command), "bash")] if request.command else []
    if request.changes:
        unchanged = [Code(f"{change.name} (no line changes)") for change in request.changes if not change.diff]
        return [*pieces, *unchanged, *diff_pieces(request.diff)]
    for name, value in request.arguments.items():
        if value != request.command:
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
