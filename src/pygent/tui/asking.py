"""The agent's callbacks in the app: each calls for the user's attention, and waits for their answer."""

import asyncio
import time
from collections.abc import Callable

from pygent.core.permissions.approval import ApprovalRequest, Decision
from pygent.extensions.stops import Resume, Stop
from pygent.prompter import Question
from pygent.tui.app_ui import AppUI
from pygent.tui.approval.prompt import Answer, Prompt, question_prompt
from pygent.tui.approval.request import approval_prompt
from pygent.tui.screens.stop import StopScreen

AWAY = 3.0  # Seconds since the last key, after which the user may be looking elsewhere.


class Asker:
    """Puts the agent's questions to the user."""

    def __init__(self, ui: AppUI, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._ui = ui
        self._app = ui.app

    async def approve(self, request: ApprovalRequest) -> Decision:
        """Ask whether a call may run."""
        prompt = await asyncio.to_thread(approval_prompt, self._app, request)
        decision = await self._ask(prompt, f"{request.host or request.name} needs your approval")
        if decision.arguments is not None:
            self._ui.screen.presenter.amend_call(request.id, decision.arguments)
        return decision

    async def answer(self, question: Question) -> str | None:
        """Ask a question from the model or an MCP server."""
        return await self._ask(question_prompt(question), "a question needs your answer") or None

    async def at_breakpoint(self, stop: Stop) -> Resume:
        """Show a stop, and interrupt the turn if the user leaves it."""
        self._call_if_away("stopped at a breakpoint")
        if resume := await self._ui.ask(StopScreen(stop, guarded=bool(self._app.front.composer.text))):
            return resume
        self._interrupt()
        never: asyncio.Future[Resume] = asyncio.Future()  # The interrupt cancels this wait.
        return await never

    async def _ask(self, prompt: Prompt[Answer], summary: str) -> Answer:
        app = self._app
        self._call_if_away(summary)
        if app.front is not self._ui.screen:
            if self._ui.screen is app.main:  # A draft that waits is shown in the panel.
                app.notify(f"The project's agent is waiting for you. {app.keymap.hint('switch')} goes to it.")
        elif app.focused is not app.front.composer:
            app.notify("The agent is waiting for you. Esc goes back to it.", severity="warning")
        await self._ui.screen.is_ready.wait()
        return await self._ui.screen.approval.ask(prompt)

    def _call_if_away(self, summary: str) -> None:
        if not self._app.app_focus or time.monotonic() - self._app.front.approval.key_at >= AWAY:
            self._app.call_user(summary)
