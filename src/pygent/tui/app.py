"""The app: makes the agent, sends it what the user types, and passes on what comes back."""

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
from pygent.messages import UserMessage
from pygent.session.replay import spent_in
from pygent.tui.commands import SlashCommand, openers, table
from pygent.tui.drawing.blocks import Block, Kind, welcome
from pygent.tui.frame import Frame
from pygent.tui.palette import SlashCommands
from pygent.tui.submissions import OWN_COMMANDS, Submissions
from pygent.tui.widgets.composer import Composer
from pygent.tui.widgets.status import Standing
from pygent.workspace.git_head import git_branch

if TYPE_CHECKING:
    from pygent.core.permissions.approval import ApprovalRequest, Decision
    from pygent.runtime import Agent

LONG_TURN = 10.0  # The bell rings at the end of a turn this long,
AWAY = 3.0  # and at a question that comes this long after the last key.
WARM_AFTER = 0.2  # Seconds. Drawing the session during litellm's import would hold up the first key.


class PygentApp(Frame):
    """Exits with "demo", an error to print, or nothing. This module's imports delay the first paint: keep them light.

    Args:
        make_agent: Makes an agent with a new session. It is called in a thread, and again for `reload_agent`.
        prompt: A first message.
        resume: The id of a session to go on with, True for the latest, or "" to ask which.
    """

    COMMANDS: ClassVar = {SlashCommands}
    agent: "Agent"

    def __init__(self, make_agent: Callable[[], "Agent"], prompt: str = "", resume: str | bool = False) -> None:
        super().__init__()
        self._make_agent, self._prompt, self._resume = make_agent, prompt, resume
        self.opened = asyncio.Event()
        self.last_result: agent_events.Result | None = None
        self._submissions = Submissions(self)

    @property
    def has_agent(self) -> bool:
        """Whether `agent` exists yet."""
        return hasattr(self, "agent")

    @property
    def can_go_on(self) -> bool:
        """Whether the conversation waits for the model. A message that was refused never joined it."""
        return any(last.role != "assistant" for last in self.agent.parts.session.messages[-1:])

    @on(events.Ready)
    def _open_once_the_user_can_type(self) -> None:
        self.call_after_refresh(self._open)

    async def on_unmount(self) -> None:
        """End all that the agent started."""
        if self.has_agent:
            await self.agent.close()

    def say(self, text: str, kind: Kind = "info") -> None:
        """Tell the user something. The kind "reply" is drawn as Markdown."""
        self.main.transcript.add(Block(kind, text))

    def send(self, message: str | UserMessage | None) -> None:
        """Give the model a message, or with None repeat the request that failed."""
        self.agent.send(message)
        self.show_status()

    def show(self, event: agent_events.Event) -> None:
        """Draw an event, past or present."""
        self.presenter.show(event)

    def show_session(self) -> None:
        """Draw the agent's session afresh."""
        session, self.last_result = self.agent.parts.session, None
        self.presenter.clear()
        self.say(welcome(__version__, self.agent.parts.settings.root), "welcome")
        for event in agent_events.retell(session.messages):
            self.show(event)
        self.show(agent_events.PlanUpdated(session.plan))
        self.presenter.spent = spent_in(session)
        self.show_status()

    def show_status(self) -> None:
        """Bring the status line up to date."""
        parts, shown = self.agent.parts, self.presenter
        shown.progress.show_queue([message.text for message in parts.inbox if not message.automatic])
        model, window, branch = parts.provider.model, parts.provider.context_window, git_branch(parts.settings.root)
        self.main.status.show(Standing(model, parts.gate.mode, branch, shown.tokens, window, shown.spent))

    def commands(self) -> dict[str, SlashCommand]:
        """The table of slash commands, with those that the agent's extensions add."""
        return table(self.agent.parts.commands.values()) if self.has_agent else {}

    async def reload_agent(self) -> None:
        """Close the agent, and make it anew from fresh settings, in the same session."""
        from pygent.extensions.debugger import Debugger

        fresh, old = await asyncio.to_thread(self._make_agent), self.agent.parts
        await self.agent.close()
        self._take_on(fresh)
        self._listen(fresh)
        fresh.parts.feature(Debugger).take_over(old.feature(Debugger))
        if old.session.entries:
            fresh.switch_session(old.session.id)
        if old.gate.mode != old.settings.permissions.mode:
            fresh.parts.gate.set_mode(old.gate.mode)
        self.show_status()
        await fresh.open()

    @work
    async def _open(self) -> None:
        welcome_ui = None
        try:
            while not (agent := await asyncio.to_thread(self._load)):
                from pygent.tui.screens.first_run import WelcomeUI, find_a_model

                welcome_ui = welcome_ui or WelcomeUI(self)
                if (outcome := await find_a_model(self, welcome_ui)) != "retry":
                    self.exit(outcome)
                    return
            self._take_on(agent)
            self.show_session()
            for text, level in welcome_ui.messages if welcome_ui else ():
                self.say(text, level)
        except (PygentError, OSError) as error:
            self.exit(error if isinstance(error, PygentError) else PygentError(explain(error)))
            return
        self._listen(agent)  # Only now: a worker may start at once, and drawing the session would wipe its notices.
        if self._resume == "":
            await self.attempt(self.commands()["resume"].handler(self, ""))
        for opener in openers():
            await self.attempt(opener(self))
        opening = self.run_worker(self.attempt(self.agent.open()))
        if self._prompt.startswith("/"):  # It may name a plugin's command.
            await opening.wait()
        if self._prompt:
            await self._submissions.take(Composer.Submitted.of(self._prompt))
        self.opened.set()

    def _load(self) -> "Agent | None":
        """The slow part of the start, for a thread. Gives None if there is no model."""
        try:
            agent = self._make_agent()
        except NoModelError:
            return None
        if self._resume:
            agent.switch_session(self._resume)
        self.composer.earlier.load(project_state(agent.parts.settings.root) / "history.jsonl")
        import_module("pygent.tui.drawing.markdown")
        table()
        return agent

    def _take_on(self, agent: "Agent") -> None:
        from pygent.workspace.listing import list_files

        self.agent, parts = agent, agent.parts
        parts.gate.callback = self._ask
        self.set_timer(WARM_AFTER, parts.provider.warm)
        self.main.suggestions.commands, self.main.suggestions.files = self.commands, lambda: list_files(parts.workspace)
        self.main.show_panel(None if parts.settings.tui.show_tool_panel else False)
        if (theme := parts.settings.tui.theme) in self.available_themes:
            self.theme = theme
        else:
            hint = did_you_mean(theme, self.available_themes)
            parts.emit(agent_events.Notice(f'tui.theme: there is no theme "{theme}".{hint}', "warning"))

    @work(exclusive=True, group="events")
    async def _listen(self, agent: "Agent") -> None:
        while True:
            event, began = await agent.parts.events.get(), self.presenter.progress.began
            self.show(event)
            if isinstance(event, agent_events.Result):
                self._after_turn(event, time.monotonic() - began if began else 0)
            if not isinstance(event, agent_events.TextDelta | agent_events.ReasoningDelta | agent_events.ToolOutput):
                self.show_status()

    def _after_turn(self, result: agent_events.Result, seconds: float) -> None:
        self.last_result = result
        if self.agent.parts.inbox:  # Sent just as the turn ended.
            self.agent.send()
            return
        if seconds >= LONG_TURN:
            self.bell()
        if result.status in ("failed", "limit") and self.can_go_on:
            self.presenter.progress.stop("Ctrl+R tries again" if result.status == "failed" else "Ctrl+R goes on")
        elif result.status == "finished" and self.agent.parts.gate.mode == "plan":
            self.presenter.progress.stop("Ctrl+R starts the work on this plan, or say what to change")

    async def _ask(self, request: "ApprovalRequest") -> "Decision":
        if time.monotonic() - self.main.approval.key_at >= AWAY:
            self.bell()
        return await self.main.ask(request)

    @work
    async def on_composer_submitted(self, message: Composer.Submitted) -> None:
        """Take what the user sent, as soon as there is an agent."""
        await self.opened.wait()
        await self._submissions.take(message)

    async def attempt(self, job: Awaitable[None]) -> bool:
        """Do something whose failure must not cost the user their session, and say whether it went well."""
        try:
            await job
        except Exception as error:
            self.say(explain(error), "error")
            return False
        return True

    @work
    async def action_command(self, name: str) -> None:
        """Run the slash command that a key or the palette stands for."""
        await self.opened.wait()
        await self._submissions.run_command(name)

    def action_interrupt(self) -> bool:
        """Stop the user's own command, or else the turn, and say whether there was one."""
        if self.workers.cancel_group(self, OWN_COMMANDS):
            return True
        if busy := self.has_agent and self.agent.busy:
            self.agent.interrupt()
        return busy
