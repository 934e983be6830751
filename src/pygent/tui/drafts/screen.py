"""A draft's conversation, which looks and works like the project's."""

from contextlib import suppress
from functools import partial

from textual import work

from pygent.errors import PygentError, UsageError, did_you_mean, explain
from pygent.events import Event, Result, ToolFinished
from pygent.runtime import Agent
from pygent.runtime.running_draft import RunningDraft
from pygent.slash import table
from pygent.slash.command import SlashCommand
from pygent.tui.app_ui import AppUI
from pygent.tui.base_app import BaseApp
from pygent.tui.commands import APP_COMMANDS
from pygent.tui.drafts.review import DraftReview
from pygent.tui.drawing.code import line_counts
from pygent.tui.drawing.sections import ROWS, ChangedFiles, Unsent
from pygent.tui.presenter import Presenter
from pygent.tui.screens.main import MainScreen
from pygent.tui.submissions import attachments_of
from pygent.tui.widgets.composer import Composer
from pygent.tui.widgets.status import StatusInfo

_PROJECT_ONLY = ("clear", "new", "queue", "replay", "resume")
# These run in the app. The draft's own agent runs all others.
_IN_THE_APP = (*table.APP_ONLY, "apply", "attempts", "diff", "discard", "draft", "drafts", "help")


class DraftScreen(MainScreen):
    """Shows a draft's events, and sends it what the user types."""

    PLACEHOLDER = "Ask anything in this draft · @ file · / command"

    def __init__(self, app: BaseApp, agent: Agent, draft: RunningDraft) -> None:
        super().__init__(Presenter())
        self.draft = draft
        self.ui = AppUI(app, self)
        self._agent = agent
        self._commands = [
            *APP_COMMANDS,
            SlashCommand("diff", "Review the draft's changes, and apply them.", self._review, during_turn=True),
            SlashCommand("apply", "Merge the draft into the project.", partial(self._act, "apply"), during_turn=True),
            SlashCommand("discard", "Remove the draft.", partial(self._act, "discard"), during_turn=True),
        ]
        self.composer.earlier = app.composer.earlier
        self.suggestions.commands = lambda: table.commands(agent, self._commands)
        self.suggestions.files = agent.list_files
        self.add_class("draft")

    def on_mount(self) -> None:
        """Draw what has happened so far, and follow the rest."""
        self._input_box.border_title = f"Draft {self.draft.name}"
        for event in self.draft.events:
            self.presenter.show(event)
        self.draft.listeners.append(self._show)

    def on_screen_resume(self) -> None:
        """Catch up with what is drawn only while the screen is shown."""
        self.show_panel(self.ui.app.main.wants_panel)
        self.show_status()
        self._show_changes()

    def on_unmount(self) -> None:
        """Stop following the draft."""
        self.draft.listeners.remove(self._show)

    def on_composer_submitted(self, message: Composer.Submitted) -> None:
        """Keep a submission from the project's agent, and act on it."""
        message.stop()
        self.action_jump(to_start=False)
        self.run_worker(self._take(message))

    def show_status(self) -> None:
        """Bring the status line, and the hint at the next step, up to date."""
        draft = self.draft
        if status := draft.status:
            where = f"draft {draft.name}"
            tokens = status.context_tokens
            self.status.show(StatusInfo(status.model, status.mode, where, tokens, status.context_window, status.usage))
            self.presenter.outbox.show(Unsent(status.queued, (), can_withdraw=False) if status.queued else None)
        if not draft.is_working:
            back = self.ui.app.keymap.hint("switch")
            self.presenter.progress.stop(f"/diff reviews it · /apply · /discard · {back} switches")

    def _show(self, event: Event) -> None:
        self.presenter.show(event)
        if self.is_active and (isinstance(event, Result) or (isinstance(event, ToolFinished) and event.diff)):
            self._show_changes()

    @work(exclusive=True, group="changes")
    async def _show_changes(self) -> None:
        with suppress(PygentError, OSError):  # /diff reports them.
            files = await self._agent.drafts.changes(self.draft.name)
            rows = [(letter, name, line_counts(diff)) for letter, name, diff in files[:ROWS]]
            self.presenter.changes.show(ChangedFiles(rows, len(files)) if files else None)

    async def _take(self, typed: Composer.Submitted) -> None:
        name, _ = table.split_command(typed.text) or ("", "")
        prompt = None if name else self.approval.seen_prompt
        try:
            if typed.text.startswith("!") or name in _PROJECT_ONLY:
                raise UsageError("That works only in the project's conversation, or in `pygent --draft NAME`.")
            if name in _IN_THE_APP:
                await table.submit(self._agent, self.ui, typed.text, extra=self._commands)
            elif name and name not in (known := self.suggestions.commands()):
                raise UsageError(f"There is no /{name}.{did_you_mean(name, known)}")
            elif not prompt or (self.approval.answer_with_text(typed.text) and prompt.forwards_text):
                await self.draft.send(typed.text, attachments_of(typed, []))
        except Exception as error:  # A failure here must not end the user's session.
            self.ui.notify(explain(error), "error")

    async def _review(self, agent: Agent, ui: AppUI, _text: str) -> None:
        if not (changes := await agent.drafts.changes(self.draft.name)):
            ui.notify("The draft has no changes to apply.")
        elif await ui.ask(DraftReview(self.draft.name, changes)):
            await self._act("apply", agent, ui, "")

    async def _act(self, action: str, _agent: Agent, ui: AppUI, flags: str) -> None:
        """Apply or discard the draft from the project's conversation, where /undo takes an apply back."""
        self.app.pop_screen()
        ui.app.main.post_message(Composer.Submitted.of(f"/drafts {action} {self.draft.name} {flags}"))
