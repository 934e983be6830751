"""The main screen: its layout, and its keys."""

from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Static

from pygent.tui.approval.panel import ApprovalPanel
from pygent.tui.drawing.blocks import PROMPT
from pygent.tui.drawing.calls import CallView
from pygent.tui.presenter import Presenter
from pygent.tui.screens.call_details import CallDetails
from pygent.tui.widgets.composer import Composer
from pygent.tui.widgets.find_bar import FindBar
from pygent.tui.widgets.status import StatusLine
from pygent.tui.widgets.suggestions import Suggestions

if TYPE_CHECKING:
    from pygent.core.permissions.approval import ApprovalRequest, Decision

NARROW = 110  # With fewer columns, calls show in the conversation.

# Keys that run a slash command. /help and the palette show them.
COMMAND_KEYS = {
    "help": "f1",
    "panel": "f2",
    "mode": "shift+tab",
    "find": "ctrl+f",
    "copy": "ctrl+y",
    "calls": "ctrl+o",
    "expand": "ctrl+t",
    "editor": "ctrl+g",
    "image": "ctrl+v",
    "go": "ctrl+r",
}


class MainScreen(Screen[None]):
    """The conversation beside the tool panel, and below them the approval, the input and the status."""

    AUTO_FOCUS = "Composer"
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "app.interrupt"),
        Binding("ctrl+d", "end_of_input", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("ctrl+home", "jump(True)", priority=True),
        Binding("ctrl+end", "jump(False)", priority=True),
        *(Binding(key, f"app.command('{name}')", priority=True) for name, key in COMMAND_KEYS.items()),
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
        self.wants_panel: bool | None = None  # None leaves it to the width.

    def compose(self) -> ComposeResult:
        """Build the panels."""
        plan, brief_plan = self.presenter.plans
        yield brief_plan
        with Horizontal(id="panes"):
            yield self.transcript
            with Vertical(id="panel"):
                yield plan
                yield Static("Tool calls [not bold dim]· Ctrl+O opens[/]", id="panel-title")
                yield self.presenter.activity
        yield self.approval
        yield self.suggestions
        yield self.presenter.progress
        with Horizontal(Static(PROMPT, id="prompt"), self.composer, id="input") as box:
            box.border_subtitle = "Enter sends · Ctrl+J new line · F1 help"
        yield self.find_bar
        yield self.status

    def on_resize(self) -> None:
        """Show or hide the panel for the new width."""
        self.show_panel(self.wants_panel)

    def show_panel(self, wanted: bool | None) -> None:
        """Show the calls in the panel or in the conversation."""
        self.wants_panel = wanted
        self.transcript.inline_calls = not (self.app.size.width >= NARROW if wanted is None else wanted)
        self.set_class(self.transcript.inline_calls, "no-panel")
        self.transcript.redraw()

    async def ask(self, request: "ApprovalRequest") -> "Decision":
        """Ask the user for approval. Animations pause while the request is shown."""
        self.add_class("asking")
        self.presenter.progress.set_asking(True)
        try:
            decision = await self.approval.ask(request)
        finally:
            self.remove_class("asking")
            self.presenter.progress.set_asking(False)
        if decision.arguments is not None:
            self.presenter.amend_call(request.id, decision.arguments)
        return decision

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
        """Tell the approval whether keys go to a draft."""
        self.approval.set_drafting(bool(self.composer.text))

    def action_end_of_input(self) -> None:
        """Quit on an empty input; otherwise delete a character."""
        if self.find_bar.display:
            self.find_bar.action_delete_right()
        elif self.composer.text:
            self.composer.action_delete_right()
        else:
            self.app.exit()

    def action_page(self, pages: int) -> None:
        """Scroll the approval if it has more to show, else the conversation."""
        body = self.approval.body
        (body if self.approval.request and body.overflows else self.transcript).page(pages)

    def action_jump(self, to_start: bool) -> None:
        """Go to the start of the conversation, or follow its end again."""
        for view in (self.transcript, self.presenter.activity):
            view.top = (0, 0) if to_start else None
            view.scroll_lines(0)


def key_of(command: str) -> str:
    """Return the key for a slash command as it is shown to the user, or an empty string."""
    return COMMAND_KEYS.get(command, "").title()
