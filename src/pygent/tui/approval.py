"""The question about a call, shown above the input."""

import asyncio
import json
import time

from rich.syntax import Syntax
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.messages import printable

QUIET = 0.4  # Seconds that the question must be up, and the keyboard still, before a key answers it.


class ApprovalPanel(Vertical):
    """Shows the whole command or diff. The input keeps the focus, and the app offers it each key first."""

    def __init__(self) -> None:
        super().__init__()
        self.request: ApprovalRequest | None = None
        self._answer: asyncio.Future[Decision] | None = None
        self._still_since = 0.0
        self.display = False

    def compose(self) -> ComposeResult:
        """The body and the keys."""
        with VerticalScroll(can_focus=False):
            yield Static(id="approval-body")
        yield Static(id="approval-keys", markup=False)

    async def ask(self, request: ApprovalRequest) -> Decision:
        """Show a request until it is answered."""
        text, language = (request.diff, "diff") if request.changes else (request.command, "bash")
        if not text:
            text, language = json.dumps(request.arguments, indent=2, ensure_ascii=False), "json"
        theme = "ansi_dark" if self.app.current_theme.dark else "ansi_light"
        body = Syntax(printable(text).rstrip("\n"), language, theme=theme, word_wrap=True)
        self.query_one("#approval-body", Static).update(body)
        edits = " · a approve edits for this session" if request.offers_edits else ""
        self.query_one("#approval-keys", Static).update(f"y approve{edits} · n refuse · r refuse with a reason")
        self.border_title = f"{request.name} · {request.reason}"
        self.request, self._answer = request, asyncio.get_running_loop().create_future()
        self.display, self._still_since = True, time.monotonic()
        try:
            return await self._answer
        finally:
            self.request, self.display = None, False

    def listens(self) -> bool:
        """Note a key press, and say whether it may answer: one typed in passing must not."""
        now = time.monotonic()
        still_for, self._still_since = now - self._still_since, now
        return self.request is not None and still_for >= QUIET

    def answer(self, decision: Decision) -> None:
        """Give the answer."""
        if self._answer and not self._answer.done():
            self._answer.set_result(decision)
