"""The app: creates the agent, sends it what the user types, and shows its events.

This module's imports delay the first paint, so keep them light.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from textual import events, on, work

from pygent import __version__
from pygent import events as agent_events
from pygent.config.folders import project_state
from pygent.errors import NoModelError, PygentError, did_you_mean, explain
from pygent.slash.command import SlashCommand
from pygent.tui.app_ui import AppUI
from pygent.tui.base_app import USER_SHELL_WORKERS, BaseApp
from pygent.tui.drawing.blocks import welcome
from pygent.tui.palette import SlashCommands
from pygent.tui.widgets.composer import Composer
from pygent.tui.widgets.status import StatusInfo
from pygent.workspace.git_head import git_branch

if TYPE_CHECKING:
    from pygent.core.permissions.approval import ApprovalRequest, Decision
    from pygent.extensions.stops import Resume, Stop
    from pygent.runtime import Agent
    from pygent.tui.submissions import Submissions

LONG_TURN = 10.0  # Seconds. The bell rings at the end of a turn this long.
AWAY = 3.0  # Seconds. The bell also rings at a question that comes this long after the last key.
WARM_AFTER = 0.2  # Seconds. Drawing the session during litellm's import would delay the first key.


class PygentApp(BaseApp):
    """The terminal app. It exits with "demo", an error to print, or None.

    Args:
        make_agent: Creates an agent with a new session. It is called in a thread, and again when trust is granted.
        prompt: A first message.
        resume: The id of a session to continue, True for the latest, or "" to ask which.
    """

    COMMANDS: ClassVar = {SlashCommands}
    agent: "Agent"
    _submissions: "Submissions"

    def __init__(self, make_agent: Callable[[], "Agent"], prompt: str = "", resume: str | bool = False) -> None:
        super().__init__()
        self._make_agent = make_agent
        self._prompt = prompt
        self._resume = resume
        self._ui = AppUI(self)
        self.opened = asyncio.Event()
        self.last_result: agent_events.Result | None = None

    @property
    def has_agent(self) -> bool:
        """Whether `agent` exists yet."""
        return hasattr(self, "agent")

    @on(events.Ready)
    def _open_once_the_user_can_type(self) -> None:
        self.call_after_refresh(self._open)

    async def on_unmount(self) -> None:
        """Stop everything that the agent started."""
        if self.has_agent:
            await self.agent.close()

    def show(self, event: agent_events.Event) -> None:
        """Draw an event, whether live or from the history."""
        self.presenter.show(event)

    def show_session(self) -> None:
        """Draw the agent's session from its start."""
        session = self.agent.session
        self.last_result = None
        self.presenter.clear()
        self.show_message(welcome(__version__, self.agent.settings.root), "welcome")
        for event in agent_events.events_from_history(session.messages):
            self.show(event)
        self.show(agent_events.PlanUpdated(session.plan))
        self._show_totals()

    def show_status(self) -> None:
        """Bring the status line up to date."""
        status = self.agent.status
        presenter = self.presenter
        presenter.progress.show_queue(list(status.queued))
        branch = git_branch(self.agent.settings.root)
        info = StatusInfo(status.model, status.mode, branch, presenter.tokens, status.context_window, presenter.spent)
        self.main.status.show(info)

    def commands(self) -> dict[str, SlashCommand]:
        """All slash commands, by name."""
        return self._submissions.commands() if self.has_agent else {}

    @work
    async def on_composer_submitted(self, message: Composer.Submitted) -> None:
        """Act on what the user sent, as soon as there is an agent."""
        await self.opened.wait()
        self.main.action_jump(to_start=False)
        await self._submit(message)

    @work
    async def action_command(self, name: str) -> None:
        """Run the slash command of a key or of the palette."""
        await self.opened.wait()
        await self._submit(Composer.Submitted.of(f"/{name}"))

    def action_interrupt(self) -> bool:
        """Stop the user's own shell command, or else the agent's work. Returns whether there was any."""
        if self.workers.cancel_group(self, USER_SHELL_WORKERS):
            return True
        if not (self.has_agent and self.agent.can_interrupt):
            return False
        self.agent.interrupt()
        return True

    @work
    async def _open(self) -> None:
        try:
            if not await self._find_agent():
                return
        except (PygentError, OSError) as error:
            self.exit(error if isinstance(error, PygentError) else PygentError(explain(error)))
            return
        # Not earlier: a worker may start at once, and drawing the session would wipe its notices.
        self._listen(self.agent)
        if self._resume == "":
            await self._submit(Composer.Submitted.of("/resume"))
        await self._report_errors(self._ask_for_trust())
        self.run_worker(self._report_errors(self.agent.open()))
        if self._prompt:
            await self._submit(Composer.Submitted.of(self._prompt))
        self.opened.set()

    async def _find_agent(self) -> bool:
        """Create the agent, signing in first if there is no model. Returns false if the user chose to leave."""
        welcome_ui = None
        while not (agent := await asyncio.to_thread(self._load)):
            from pygent.tui.screens.first_run import WelcomeUI, find_a_model

            welcome_ui = welcome_ui or WelcomeUI(self)
            outcome = await find_a_model(welcome_ui)
            if outcome != "retry":
                self.exit(outcome)
                return False
        self._attach_agent(agent)
        self.show_session()
        for text, level in welcome_ui.messages if welcome_ui else ():
            self.show_message(text, level)
        return True

    def _load(self) -> "Agent | None":
        """The slow part of the start, which runs in a thread. Returns None if there is no model."""
        try:
            agent = self._make_agent()
        except NoModelError:
            return None
        if self._resume:
            agent.switch_session(self._resume)
        self.composer.earlier.load(project_state(agent.settings.root) / "history.jsonl")
        import_module("pygent.tui.submissions")
        return agent

    def _attach_agent(self, agent: "Agent") -> None:
        from pygent.tui.submissions import Submissions

        self._submissions = Submissions(agent, self._ui)
        self.agent = agent
        agent.approval_callback = self._ask_for_approval
        agent.debug_callback = self._ask_at_breakpoint
        self.set_timer(WARM_AFTER, agent.warm)
        self.main.suggestions.commands = self.commands
        self.main.suggestions.files = agent.list_files
        self.main.show_panel(None if agent.settings.tui.show_tool_panel else False)
        theme = agent.settings.tui.theme
        if theme in self.available_themes:
            self.theme = theme
        else:
            hint = did_you_mean(theme, self.available_themes)
            agent.emit(agent_events.Notice(f'tui.theme: there is no theme "{theme}".{hint}', "warning"))

    async def _ask_for_trust(self) -> None:
        """If the user trusts the project, replace the agent with one that has the project's settings."""
        from pygent.tui.trust import ask_for_trust

        if not (confirmations := await ask_for_trust(self.agent.settings, self._ui)):
            return
        previous = self.agent
        agent = await asyncio.to_thread(self._make_agent)
        await previous.close()
        self._attach_agent(agent)
        self._listen(agent)
        agent.take_over(previous)
        self.show_status()
        await agent.open()
        self.show_message(" ".join(confirmations))

    async def _submit(self, typed: Composer.Submitted) -> None:
        await self._submissions.take(typed)
        self._show_totals()

    def _show_totals(self) -> None:
        """Take the session's totals from the agent. During a turn, the events keep them up to date."""
        if not self.presenter.progress.began:
            status = self.agent.status
            self.presenter.spent = status.usage
            self.presenter.tokens = status.context_tokens
        self.show_status()

    @work(exclusive=True, group="events")
    async def _listen(self, agent: "Agent") -> None:
        async for event in agent.events():
            began = self.presenter.progress.began
            self.show(event)
            if isinstance(event, agent_events.Result):
                self._after_turn(event, time.monotonic() - began if began else 0)
            if not isinstance(event, agent_events.TextDelta | agent_events.ReasoningDelta | agent_events.ToolOutput):
                self.show_status()

    def _after_turn(self, result: agent_events.Result, seconds: float) -> None:
        self.last_result = result
        status = self.agent.status
        if status.queued:  # It was sent just as the turn ended.
            self.agent.send()
            return
        if seconds >= LONG_TURN:
            self.bell()
        if result.status in ("failed", "limit") and self.agent.can_retry:
            self.presenter.progress.stop("Ctrl+R tries again" if result.status == "failed" else "Ctrl+R continues")
        elif result.status == "finished" and status.mode == "plan":
            self.presenter.progress.stop("Ctrl+R starts the work on this plan, or say what to change")

    async def _ask_for_approval(self, request: "ApprovalRequest") -> "Decision":
        if time.monotonic() - self.main.approval.key_at >= AWAY:
            self.bell()
        return await self.main.ask(request)

    async def _ask_at_breakpoint(self, stop: "Stop") -> "Resume":
        from pygent.tui.screens.stop import StopScreen

        if resume := await self._ui.ask(StopScreen(stop, guarded=bool(self.composer.text))):
            return resume
        self.agent.interrupt()
        never: asyncio.Future[Resume] = asyncio.Future()  # The interrupt cancels this wait.
        return await never

    async def _report_errors(self, job: Awaitable[None]) -> None:
        """Run a job, and show its failure as a message so that the user keeps their session."""
        try:
            await job
        except Exception as error:
            self.show_message(explain(error), "error")
