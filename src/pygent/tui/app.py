"""The app: creates the agent, sends it what the user types, and shows its events.

This module's imports delay the first paint, so keep them light.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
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
from pygent.tui.drawing.canvas import one_line
from pygent.tui.keys import Keymap
from pygent.tui.palette import SlashCommands
from pygent.tui.widgets.composer import Composer
from pygent.tui.widgets.status import StatusInfo
from pygent.workspace.git_head import git_branch

if TYPE_CHECKING:
    from pygent.runtime import Agent
    from pygent.tui.changed_files import FileDiffs
    from pygent.tui.drafts.board import DraftBoard
    from pygent.tui.submissions import Submissions

LONG_TURN = 10.0  # Seconds. The user is called at the end of a turn this long.
CHANGES_AFTER = 0.2  # Seconds. Calls that follow each other faster share one reading of the undo journal.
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
    _diffs: "FileDiffs"
    _drafts: "DraftBoard"

    def __init__(self, make_agent: Callable[[], "Agent"], prompt: str = "", resume: str | bool = False) -> None:
        super().__init__()
        self._make_agent = make_agent
        self._prompt = prompt
        self._resume = resume
        self._ui = AppUI(self, self.main)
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
        self.outbox.outputs = []
        self.show_message(welcome(__version__, self.agent.settings.root), "welcome")
        for event in agent_events.events_from_history(session.messages):
            self.show(event)
        self.show(agent_events.PlanUpdated(session.plan))
        self._show_totals()

    def show_status(self) -> None:
        """Bring the status line up to date."""
        status = self.agent.status
        presenter = self.presenter
        self.outbox.show(self.agent)
        branch = git_branch(self.agent.settings.root)
        info = StatusInfo(status.model, status.mode, branch, presenter.tokens, status.context_window, presenter.spent)
        self.main.status.show(info)

    def commands(self) -> dict[str, SlashCommand]:
        """All slash commands, by name."""
        return self._submissions.commands() if self.has_agent else {}

    def running_commands(self) -> list[str]:
        """The background commands that are running and the drafts that are working, each in one line."""
        if not self.has_agent:
            return []
        commands = [one_line(command.line) for command in self.agent.background_commands if command.status is None]
        return commands + [f"draft {name}" for name, draft in self.agent.drafts.running.items() if draft.is_working]

    def switch_conversation(self, name: str) -> None:
        """Show a draft's conversation, or with no name the next one."""
        self._drafts.switch(name)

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
        if self.front is self.main:
            await self._submit(Composer.Submitted.of(f"/{name}"))
        else:
            self.front.post_message(Composer.Submitted.of(f"/{name}"))

    def action_interrupt(self) -> bool:
        """Stop the user's own shell command, or else the agent's work. Returns whether there was any."""
        if self.front is not self.main:
            return self._drafts.interrupt()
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
        self.opened.set()
        if self._prompt:  # It is still first: what was typed meanwhile wakes only once this waits.
            await self._submit(Composer.Submitted.of(self._prompt))

    async def _find_agent(self) -> bool:
        """Create the agent, signing in first if there is no model. Returns false if the user chose to leave."""
        welcome_ui = None
        while not (agent := await asyncio.to_thread(self._load)):
            from pygent.tui.screens import first_run

            welcome_ui = welcome_ui or first_run.WelcomeUI(self)
            outcome = await first_run.find_a_model(welcome_ui)
            if outcome != "retry":
                self.exit(outcome)
                return False
        self._attach_agent(agent)
        if welcome_ui:
            await first_run.offer_auto_mode(welcome_ui, agent)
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
        import_module("pygent.tui.drafts.board")
        return agent

    def _attach_agent(self, agent: "Agent") -> None:
        from pygent.tui.asking import Asker
        from pygent.tui.changed_files import FileDiffs
        from pygent.tui.drafts.board import DraftBoard
        from pygent.tui.submissions import Submissions

        self._submissions = Submissions(agent, self._ui)
        self._diffs = FileDiffs(agent.settings)
        self._drafts = DraftBoard(self, agent)
        self.agent = agent
        asker = Asker(self._ui, lambda: self.agent.interrupt())
        agent.approval_callback = asker.approve
        agent.question_callback = asker.answer
        agent.debug_callback = asker.at_breakpoint
        self.set_timer(WARM_AFTER, agent.warm)
        self.composer.take_back = self._take_back
        self.main.suggestions.commands = self.commands
        self.main.suggestions.files = agent.list_files
        self._apply_settings()

    def _apply_settings(self) -> None:
        from pygent.tui.saved_theme import wanted_theme

        settings = self.agent.settings
        self.notifications_on = settings.tui.notifications
        self.keymap, warnings = Keymap.read(settings.tui.keys, self.commands())
        self.main.show_panel(None if settings.tui.show_tool_panel else False)
        self.main.show_keys()
        theme = wanted_theme(settings)
        if theme in self.available_themes:
            self.theme = theme
        else:
            warnings.append(f'tui.theme: there is no theme "{theme}".{did_you_mean(theme, self.available_themes)}')
        for warning in warnings:
            self.agent.emit(agent_events.Notice(warning, "warning"))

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
            self._show_changes()
        self.show_status()

    @work(exclusive=True, group="events")
    async def _listen(self, agent: "Agent") -> None:
        from pygent.tui.background import BackgroundWatcher

        background = BackgroundWatcher(self, agent)
        async for event in agent.events():
            began = self.presenter.progress.began
            self.show(event)
            if isinstance(event, agent_events.ToolFinished) and event.name not in ("read_file", "search", "list_files"):
                background.call_finished(event)
                self._show_changes()
            elif isinstance(event, agent_events.Result):
                self._show_changes()
                self._after_turn(event, time.monotonic() - began if began else 0)
            if not isinstance(event, agent_events.TextDelta | agent_events.ReasoningDelta | agent_events.ToolOutput):
                self.show_status()

    def _after_turn(self, result: agent_events.Result, seconds: float) -> None:
        self.last_result = result
        self.outbox.end_turn()
        status = self.agent.status
        if status.queued:  # It was sent just as the turn ended.
            self.agent.send()
            return
        if result.status != "interrupted" and (seconds >= LONG_TURN or not self.app_focus):
            self.call_user(f"{'done' if result.status == 'finished' else 'stopped'} · {result.record}")
        go = self.keymap.hint("go")
        if result.status in ("failed", "limit") and self.agent.can_retry:
            self.presenter.progress.stop(f"{go} tries again" if result.status == "failed" else f"{go} continues")
        elif result.status == "finished" and status.mode == "plan":
            self.presenter.progress.stop(f"{go} starts the work on this plan, or say what to change")

    @work(exclusive=True, group="changes")
    async def _show_changes(self) -> None:
        await asyncio.sleep(CHANGES_AFTER)
        with suppress(PygentError, OSError):  # Undo reports its own problems.
            changes = await self.agent.changes() if self.agent.session.entries else []
            self.presenter.changes.show(await asyncio.to_thread(self._diffs.section, changes))

    def _take_back(self) -> bool:
        """Put the last queued message back in the input, if there is one."""
        queued = self.outbox.queued(self.agent)
        as_typed = self.outbox.withdraw(self.agent, queued[-1]) if queued else None
        if as_typed:
            self.composer.put(as_typed)
        return bool(as_typed)

    async def _report_errors(self, job: Awaitable[None]) -> None:
        """Run a job, and show its failure as a message so that the user keeps their session."""
        try:
            await job
        except Exception as error:
            self.show_message(explain(error), "error")
