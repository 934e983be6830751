"""The screen of `/ps`: the background commands, and the output of one."""

from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.binding import BindingType
from textual.strip import Strip

from pygent.runtime import Agent
from pygent.slash.background import describe, ports_of
from pygent.tui.background import POLL_SECONDS
from pygent.tui.drawing.canvas import Canvas, duration, one_line
from pygent.tui.drawing.code import code_pieces
from pygent.tui.drawing.sections import ROWS
from pygent.tui.screens.scrollable_modal import ScrollableModal
from pygent.tui.widgets.activity import Pinned


@dataclass(eq=False)
class _List:
    rows: list[tuple[str, str]]
    current: int

    def draw(self, canvas: Canvas) -> list[Strip]:
        palette = canvas.palette
        first = max(self.current - ROWS + 1, 0)
        strips = []
        for number, (line, state) in enumerate(self.rows[first : first + ROWS], first):
            mark, style = ("▸", f"bold {palette.primary}") if number == self.current else (" ", "")
            strips.append(canvas.line(Text.assemble((f"{mark} {line}", style)), right=Text(state, palette.muted)))
        return [*strips, canvas.line(Text("─" * canvas.width, palette.muted))]


class BackgroundScreen(ScrollableModal[None]):
    """Follows the chosen command's output as it comes."""

    BINDINGS: ClassVar[list[BindingType]] = [("up", "move(-1)"), ("down", "move(1)"), ("ctrl+x", "stop")]

    def __init__(self, agent: Agent) -> None:
        super().__init__("Background commands", "↑↓ command · PgUp PgDn scroll · Ctrl+X stops it · Esc goes back")
        self._agent = agent
        self._list = Pinned("commands")
        commands = agent.background_commands
        self._at = max((n for n, one in enumerate(commands) if one.status is None), default=len(commands) - 1)
        self._output: str | None = None

    async def on_mount(self) -> None:
        """Put the list above the output, and start following."""
        await self.box.mount(self._list, before=self.view)
        self._refresh_view()
        self.set_interval(POLL_SECONDS, self._refresh_view)

    def action_move(self, step: int) -> None:
        """Show the command before or after."""
        self._at = (self._at + step) % len(self._agent.background_commands)
        self.view.top = None
        self._refresh_view()

    @work
    async def action_stop(self) -> None:
        """Stop the chosen command."""
        await self._agent.stop_background(self._agent.background_commands[self._at].id)
        self._refresh_view()

    def _refresh_view(self) -> None:
        commands = self._agent.background_commands
        rows = []
        for one in commands:
            is_running = one.status is None
            state = describe(one, ports_of(self._agent, one) if is_running else [])
            age = f" · {duration(int(one.seconds))}" if is_running else ""
            rows.append((f"{one.id}  {one_line(one.line)}", state + age))
        self._list.show(_List(rows, self._at))
        output = self._agent.background_output(commands[self._at].id).rstrip()
        if output != self._output and self.view.top is None:  # While the user is scrolled up, the text stays.
            self._output = output
            self.view.fill(code_pieces(output or "(no output yet)"))
