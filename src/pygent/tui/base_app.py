"""The part of the app that needs no agent: its screen, its themes, and the routing of keys."""

import os
import signal
import time
from contextlib import suppress
from typing import ClassVar

from textual import events
from textual.app import App, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.widgets import TextArea

from pygent.errors import PygentError
from pygent.slash.command import SlashCommand
from pygent.tui.dialogs import ConfirmQuit
from pygent.tui.drawing.blocks import Block, Kind
from pygent.tui.drawing.theme import DARK, LIGHT
from pygent.tui.input.outbox import Outbox
from pygent.tui.keys import DEFAULT_KEYMAP
from pygent.tui.presenter import Presenter
from pygent.tui.screens.main import MainScreen

DOUBLE_PRESS_SECONDS = 2.0  # Seconds within which a second Ctrl+C quits.
USER_SHELL_WORKERS = "user shell"  # The worker group of commands typed after "!".


class BaseApp(App[str | PygentError]):
    """The base of the app. It accepts keys from the first moment, and loses none."""

    TITLE = "pygent"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # This only drops Textual's own key for it.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "cancel", priority=True)]

    def __init__(self) -> None:
        super().__init__()
        self.keymap = DEFAULT_KEYMAP
        self.presenter = Presenter()
        self.outbox = Outbox(self.presenter.outbox)
        self.notifications_on = True
        self.main = MainScreen(self.presenter)
        self.composer = self.main.composer
        self._typed_early: list[events.Event] | None = []
        self._cancelled_at = time.monotonic() - DOUBLE_PRESS_SECONDS
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    @property
    def front(self) -> MainScreen:
        """The conversation that is shown, perhaps under a dialog: the project's or a draft's."""
        return next((one for one in reversed(self.screen_stack) if isinstance(one, MainScreen)), self.main)

    def get_default_screen(self) -> MainScreen:
        """Return the main screen."""
        return self.main

    async def on_ready(self) -> None:
        """Replay the keys that were typed before the first paint."""
        self.main.set_focus(self.composer)
        early = self._typed_early
        self._typed_early = None
        for event in early or ():
            await self.on_event(event)

    async def on_event(self, event: events.Event) -> None:
        """Offer each key to an open prompt, then to the keymap, and then to whatever has the focus."""
        if self._typed_early is not None and isinstance(event, events.Key | events.Paste):
            self._typed_early.append(event)
            return
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        front = self.front
        free = self.focused is front.composer and not front.composer.text
        for routed in front.approval.route(event, free=free):
            action = self.keymap.action_for(routed.key) if isinstance(routed, events.Key) else None
            if action and self.screen is front:
                await self.run_action(action)
            else:
                await super().on_event(routed)

    def show_message(self, text: str, kind: Kind = "info") -> None:
        """Add a message to the conversation. The kind "reply" is drawn as Markdown."""
        self.main.transcript.add(Block(kind, text))

    def call_user(self, reason: str) -> None:
        """Ring the bell, and ask the terminal for a desktop notification."""
        from pygent.tui.input.desktop import notification

        if self.notifications_on and self._driver:
            self._driver.write(notification(reason))
            self.bell()

    def show_session(self) -> None:
        """Draw the session from its start."""
        raise NotImplementedError

    def switch_conversation(self, name: str) -> None:
        """Show a draft's conversation, or with no name the next one."""
        raise NotImplementedError

    def commands(self) -> dict[str, SlashCommand]:
        """All slash commands, by name."""
        raise NotImplementedError

    def running_commands(self) -> list[str]:
        """The background commands that are running and the drafts that are working, each in one line."""
        raise NotImplementedError

    def action_interrupt(self) -> bool:
        """Stop what is running, and return whether anything was."""
        raise NotImplementedError

    def action_cancel(self) -> None:
        """Ctrl+C: copy a selection, close what is open, interrupt, clear the input, or quit on a second press."""
        main = self.front
        now = time.monotonic()
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        elif isinstance(area := self.focused, TextArea) and area.selected_text:
            self.copy_to_clipboard(area.selected_text)
            area.move_cursor(area.cursor_location)
        elif self.screen is not main:
            self.screen.dismiss(None)
        elif main.find_bar.display:
            main.find_bar.action_close()
        elif not (main.approval.prompt and main.composer.text) and self.action_interrupt():
            pass
        elif main.composer.text:
            main.composer.clear()
        elif now - self._cancelled_at < DOUBLE_PRESS_SECONDS:
            self.exit()
        else:
            self._cancelled_at = now
            ends = f" That ends {', '.join(running)}." if (running := self.running_commands()) else ""
            self.notify(f"Press Ctrl+C again to quit.{ends}", timeout=DOUBLE_PRESS_SECONDS, markup=False)

    async def action_quit(self) -> None:
        """Quit, after a question if that would end background commands or the work of drafts."""
        if not (running := self.running_commands()):
            self.exit()
        elif not isinstance(self.screen, ConfirmQuit):
            self.push_screen(ConfirmQuit(running), lambda answer: self.exit() if answer == 0 else None)

    def action_command_palette(self) -> None:
        """Open the command palette."""
        self.push_screen(CommandPalette())

    def action_suspend_process(self) -> None:
        """Ctrl+Z: stop the whole job, as the terminal would. Where no shell can resume it, the system ignores this."""
        with suppress(SuspendNotSupported), self.suspend():
            handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            os.killpg(0, signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, handler)
        self.refresh(layout=True)

    def copy_to_clipboard(self, text: str) -> None:
        """Copy through the terminal, and through the system's program where there is one."""
        from pygent.tui.input.desktop import copy

        super().copy_to_clipboard(text.encode(errors="replace").decode())
        self.run_worker(lambda: copy(text), thread=True)
        self.notify("Copied.", timeout=DOUBLE_PRESS_SECONDS)
