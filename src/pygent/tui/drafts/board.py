"""Keeps the list of open drafts in the panel, and switches between their screens and the project's."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from pygent.events import Event, Result
from pygent.runtime import Agent
from pygent.runtime.child import Callbacks
from pygent.runtime.running_draft import RunningDraft
from pygent.tui.asking import Asker
from pygent.tui.base_app import BaseApp
from pygent.tui.drafts.screen import DraftScreen
from pygent.tui.drawing.sections import DraftStates

Request = TypeVar("Request")
Answer = TypeVar("Answer")


class DraftBoard:
    """Gives each draft that the agent opens a screen. A draft's questions wait there until the user switches to it."""

    def __init__(self, app: BaseApp, agent: Agent) -> None:
        self._app = app
        self._agent = agent
        self._screens: dict[str, DraftScreen] = {}
        self._waiting: Counter[str] = Counter()
        self._states: dict[str, str] = {}
        agent.drafts.on_open = self._add

    def switch(self, name: str) -> None:
        """Show a draft. With no name, show whoever needs the user, or else the next draft, and then the project."""
        app = self._app
        current = app.front.draft.name if isinstance(app.front, DraftScreen) else ""
        if not name:
            order = ["", *self._screens]
            place = order.index(current)
            others = order[place + 1 :] + order[:place]
            waiting = [other for other in others if (self._waiting[other] if other else app.main.approval.prompt)]
            name = [*waiting, *others, ""][0]
        while app.screen is not app.main:
            app.pop_screen()
        if name:
            app.push_screen(self._screens[name])
        app.front.approval.key_at = time.monotonic()  # Its question has only now been seen.

    def interrupt(self) -> bool:
        """Stop the turn of the draft that is shown, and return whether it had one."""
        assert isinstance(self._app.front, DraftScreen)
        self._app.front.draft.interrupt()
        return self._app.front.draft.is_working

    def _add(self, draft: RunningDraft) -> None:
        self._screens[draft.name] = screen = DraftScreen(self._app, self._agent, draft)
        self._app.install_screen(screen, f"draft {draft.name}")  # So that it is kept while it is not shown.
        asker = Asker(screen.ui, draft.interrupt)
        draft.callbacks = Callbacks(
            partial(self._ask, draft.name, asker.approve), partial(self._ask, draft.name, asker.answer)
        )
        draft.listeners.append(partial(self._announce, screen))
        draft.on_change = partial(self._changed, screen)

    async def _ask(self, name: str, ask: Callable[[Request], Awaitable[Answer]], request: Request) -> Answer:
        self._waiting[name] += 1
        self._show()
        try:
            return await ask(request)
        finally:
            self._waiting[name] -= 1
            self._show()

    def _announce(self, screen: DraftScreen, event: Event) -> None:
        if isinstance(event, Result) and event.status != "interrupted" and self._app.front is not screen:
            news = f"Draft {screen.draft.name} {'has stopped' if event.error else 'is ready'}"
            self._app.show_message(f"{news}: {event.error or event.verdict}", "warning" if event.error else "info")
            self._app.call_user(news)

    def _changed(self, screen: DraftScreen) -> None:
        name = screen.draft.name
        if self._screens.get(name) is not screen:
            return
        if name not in self._agent.drafts.running:  # It was applied or discarded.
            while screen in self._app.screen_stack:
                self._app.pop_screen()
            self._app.uninstall_screen(self._screens.pop(name))
            screen.remove()
        elif screen.is_ready.is_set():
            screen.show_status()
        self._show()

    def _show(self) -> None:
        states = {name: self._state(screen.draft) for name, screen in self._screens.items()}
        if states == self._states:
            return
        self._states = states
        presenters = {"": self._app.presenter} | {name: screen.presenter for name, screen in self._screens.items()}
        for name, presenter in presenters.items():
            presenter.drafts.show(DraftStates(states, name) if states else None)
            presenter.brief_drafts.show(DraftStates(states, brief=True) if states else None)

    def _state(self, draft: RunningDraft) -> str:
        if self._waiting[draft.name]:
            return "needs you"
        if draft.is_working:
            return "working"
        return "ready" if not draft.result or draft.result.status == "finished" else "stopped"
