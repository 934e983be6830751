"""Plays a stored session back, a step at a time. It has no agent, so nothing can run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList, Static

from pygent import events
from pygent.config.settings import Settings
from pygent.extensions.stops import as_text
from pygent.messages import printable
from pygent.session.replay import Step
from pygent.tui.dialogs import AskLine
from pygent.tui.drawing.theme import DARK, LIGHT
from pygent.tui.saved_theme import wanted_theme

MAX_SHOWN = 50_000  # Characters of one text.


@dataclass(frozen=True)
class Fork:
    """A request to continue live after a step, counted from 1, optionally with another model."""

    step: int
    model: str


class ReplayScreen(Screen[Fork | None]):
    """The list of steps, beside the details of the selected one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Leave"),
        Binding("right,space,n", "move(1)", "Next"),
        Binding("left,p", "move(-1)", "Previous"),
        Binding("f", "fork", "Fork"),
    ]
    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    ReplayScreen #steps, ReplayScreen #step { border: round $panel; border-title-color: $primary; }
    ReplayScreen #steps { width: 38%; }
    ReplayScreen #step { padding: 0 1; }
    ReplayScreen #step:focus { border: round $primary; }
    ReplayScreen OptionList { height: 100%; max-height: 100%; text-wrap: nowrap; text-overflow: ellipsis; }
    ReplayScreen #replay-keys { height: 1; padding: 0 1; color: $text-muted; }
    """

    def __init__(self, session_id: str, steps: Sequence[Step]) -> None:
        super().__init__()
        self._steps = steps
        self._list = OptionList(*(_label(number, step) for number, step in enumerate(steps, 1)))
        self._box = Vertical(self._list, id="steps")
        self._box.border_title = Content(printable(f"Replay of {session_id}"))
        self._detail = Static()
        self._pane = VerticalScroll(self._detail, id="step")

    def compose(self) -> ComposeResult:
        """Build the two panes and the line of keys."""
        yield Horizontal(self._box, self._pane)
        yield Static("↑ ↓ step · Tab scrolls the step · f forks here and continues live · q leaves", id="replay-keys")

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        """Show a step."""
        self._pane.border_title = f"Step {event.option_index + 1} of {len(self._steps)}"
        self._detail.update(Content("\n").join(_draw(self._steps[event.option_index])))
        self._pane.scroll_home(animate=False)

    def action_move(self, by: int) -> None:
        """Go to a neighbouring step."""
        self._list.highlighted = min(max((self._list.highlighted or 0) + by, 0), len(self._steps) - 1)

    @work
    async def action_fork(self) -> None:
        """Ask for the model, and close with the fork."""
        number = (self._list.highlighted or 0) + 1
        words = (
            "A new session continues from here, with your files as they are now.\nModel, or nothing for the usual one:"
        )
        if (model := await self.app.push_screen_wait(AskLine(f"Fork after step {number}", words))) is not None:
            self.dismiss(Fork(number, model))


class ReplayApp(App[Fork | None]):
    """The replay screen on its own."""

    CSS_PATH = "../app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, session_id: str, steps: Sequence[Step], settings: Settings) -> None:
        super().__init__()
        self._replay = ReplayScreen(session_id, steps)
        self._wanted_theme = wanted_theme(settings)

    def on_mount(self) -> None:
        """Show the replay, and exit when it closes."""
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self._wanted_theme if self._wanted_theme in self.available_themes else DARK.name
        self.push_screen(self._replay, self.exit)


def _label(number: int, step: Step) -> Content:
    calls = [f"{event.name} {event.subject}" for event in step.events if isinstance(event, events.ToolCalled)]
    failed = any(isinstance(event, events.ToolFinished) and not event.ok for event in step.events)
    message = step.messages[0]
    words = printable(" ".join((", ".join(calls) or message.text)[:200].split()))
    look = ("> ", "bold") if message.role == "user" else ("✗ ", "$error") if failed else ("  ", "")
    return Content.assemble((f"{number:>3} ", "dim"), (look[0] + words, look[1]))


def _draw(step: Step) -> Iterator[Content]:
    for event in step.events:
        match event:
            case events.MessageSent():
                yield from _section("pygent" if event.automatic else "You", "bold", event.text)
            case events.ReasoningDelta():
                yield from _section("Thinking", "bold dim", event.text)
            case events.ReplyFinished(text, usage):
                yield from _section(f"Model · {usage.input_tokens:,} in, {usage.output_tokens:,} out", "bold", text)
            case events.ToolCalled():
                yield from _section(f"{event.name} · {event.risk.name}", "bold $secondary", as_text(event.arguments))
            case events.ToolFinished():
                outcome = "Result" if event.ok else "Refused" if event.refused else "Failed"
                yield from _section(outcome, "bold $success" if event.ok else "bold $error", event.output)
                if event.diff:
                    yield _diff(event.diff)
            case events.Result():
                yield from _section(f"End of the turn: {event.status}", "bold", f"{event.record}\n{event.error}")


def _section(title: str, style: str, text: str) -> Iterator[Content]:
    yield Content.styled(printable(title), style)
    yield Content(f"{_shown(text)}\n" if text.strip() else "")


def _diff(diff: str) -> Content:
    looks = {"+": "$success", "-": "$error"}
    return Content.assemble(*((f"{line}\n", looks.get(line[:1], "")) for line in _shown(diff).split("\n")))


def _shown(text: str) -> str:
    rest = f"\n[{len(text) - MAX_SHOWN:,} more characters; --json has all.]" if len(text) > MAX_SHOWN else ""
    return printable(text[:MAX_SHOWN].rstrip()) + rest
