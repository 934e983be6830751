"""The main screen: its layout, and its keys."""

import asyncio
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Static

from pygent.tui.approval.panel import ApprovalPanel
from pygent.tui.drawing.blocks import PROMPT
from pygent.tui.drawing.calls import CallView
from pygent.tui.keys import keymap_of
from pygent.tui.presenter import Presenter
from pygent.tui.screens.call_details import CallDetails
from pygent.tui.widgets.activity import ActivityHeading, Pinned
from pygent.tui.widgets.composer import PLACEHOLDER, Composer
from pygent.tui.widgets.find_bar import FindBar
from pygent.tui.widgets.status import StatusLine
from pygent.tui.widgets.suggestions import Suggestions

NARROW = 110  # With fewer columns, the side panel is hidden.


class MainScreen(Screen[None]):
    """The conversation beside the side panel, and below them the approval, the input and the status."""

    AUTO_FOCUS = "Composer"
    PLACEHOLDER = PLACEHOLDER
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "app.interrupt"),
        Binding("ctrl+d", "end_of_input", priority=True),
    ]

    def __init__(self, presenter: Presenter) -> None:
        super().__init__()
        self.presenter = presenter
        self.transcript = presenter.transcript
        self.approval = ApprovalPanel()
        self.suggestions = Suggestions()
        self.status = StatusLine()
        self.composer = Composer(self.suggestions)
        self.find_bar = FindBar(self.transcript)
        self.is_ready = asyncio.Event()
        self.wants_panel: bool | None = None  # None leaves it to the width.
        self._input_box = Horizontal(Static(PROMPT, id="prompt"), self.composer, id="input")
        self._input_hints = ""
        self._activity_heading = Pinned("heading")

    def compose(self) -> ComposeResult:
        """Build the panels."""
        presenter = self.presenter
        yield presenter.brief_plan
        with Horizontal(id="panes"):
            yield self.transcript
            with Vertical(id="panel"):
                yield from (presenter.drafts, presenter.plan, presenter.changes, presenter.running)
                yield from (self._activity_heading, presenter.activity)
        yield presenter.outbox
        yield self.approval
        yield self.suggestions
        yield presenter.progress
        yield self._input_box
        yield self.find_bar
        yield presenter.brief_running
        yield presenter.brief_drafts
        yield self.status

    def on_mount(self) -> None:
        """Show the first hints."""
        self.show_keys()
        self.is_ready.set()

    def show_keys(self) -> None:
        """Draw the hints that name keys."""
        self._activity_heading.show(ActivityHeading())
        self.show_input_hints()

    def on_resize(self) -> None:
        """Show or hide the panel for the new width."""
        self.show_panel(self.wants_panel)

    def show_panel(self, wanted: bool | None) -> None:
        """Show or hide the side panel."""
        self.wants_panel = wanted
        self.set_class(not (self.app.size.width >= NARROW if wanted is None else wanted), "no-panel")

    def on_approval_panel_changed(self) -> None:
        """Pause the animations while the user is being asked."""
        prompt = self.approval.prompt
        self.set_class(prompt is not None, "asking")
        self.presenter.progress.set_asking(prompt is not None)
        self.composer.options = prompt.options if prompt else ()
        self.show_input_hints()

    def show_input_hints(self) -> None:
        """Say in and below the input where the keys go."""
        prompt = self.approval.prompt
        keymap = keymap_of(self.app)
        is_typing = bool(self.composer.text)
        if prompt:
            is_command = self.composer.text.startswith(("/", "!"))
            hints = [f"Enter {'runs the command' if is_command else prompt.enter_does}"] if is_typing else []
        else:
            new_line = keymap.key_of("newline")
            hints = ["Enter sends", new_line and f"{new_line} new line", f"{keymap.hint('help')} help"]
        self.approval.set_typing(is_typing)
        self.composer.placeholder = prompt.placeholder if prompt else self.PLACEHOLDER
        self._input_box.set_class(bool(prompt) and is_typing, "answering")
        if (subtitle := " · ".join(filter(None, hints))) != self._input_hints:  # Setting it redraws the box.
            self._input_box.border_subtitle = self._input_hints = subtitle

    def open_call(self, call: CallView) -> None:
        """Show a call in full."""
        calls = self.presenter.activity.blocks
        self.app.push_screen(CallDetails(calls, calls.index(call)))

    def on_click(self, event: events.Click) -> None:
        """Open the call that was clicked."""
        for view in (self.transcript, self.presenter.activity):
            if event.widget is view and isinstance(call := view.block_at(event), CallView):
                self.open_call(call)

    def on_text_area_changed(self) -> None:
        """Tell the approval whether keys go to the input."""
        if self.approval.prompt:
            self.show_input_hints()

    async def action_end_of_input(self) -> None:
        """Quit on an empty input; otherwise delete a character."""
        if self.find_bar.display:
            self.find_bar.action_delete_right()
        elif self.composer.text:
            self.composer.action_delete_right()
        else:
            await self.app.action_quit()

    def action_page(self, pages: int) -> None:
        """Scroll the approval if it has more to show, else the conversation."""
        body = self.approval.body
        (body if self.approval.prompt and body.overflows else self.transcript).page(pages)

    def action_jump(self, to_start: bool) -> None:
        """Go to the start of the conversation, or follow its end again."""
        for view in (self.transcript, self.presenter.activity):
            view.top = (0, 0) if to_start else None
            view.scroll_lines(0)
