"""The app's view of a tool call, and how it is drawn in the panel and in the conversation."""

import re
import time
from dataclasses import dataclass, field
from itertools import islice

from rich.text import Text
from textual.strip import Strip

from pygent.events import ToolCalled, ToolFinished, ToolOutput, ToolStarted
from pygent.messages import ToolRisk, printable
from pygent.tui.drawing.canvas import Canvas, duration, one_line
from pygent.tui.drawing.code import PIECE, Diff, read_diff

LIVE_CHARACTERS = 20_000
DIFF_LINES = 14
_MARKS = {
    "waiting": ("○", "warning"),
    "running": ("●", "primary"),
    "done": ("✓", "success"),
    "failed": ("✗", "error"),
    "refused": ("⊘", "warning"),
}
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(eq=False)
class CallView:
    """One call. `depth` counts the calls that it runs inside; `by_user` marks a command typed after "!"."""

    event: ToolCalled
    depth: int = 0
    by_user: bool = False
    state: str = "waiting"
    output: str = ""
    diff: str = ""
    seconds: float = 0.0
    _started: float = field(default=0.0, repr=False)

    @property
    def text(self) -> str:
        """What a search of the conversation looks through."""
        return f"{self.event.name} {self.event.subject}\n{self.output if self.by_user else self.diff}"

    def update(self, event: ToolStarted | ToolOutput | ToolFinished) -> None:
        """Update the call from an event."""
        match event:
            case ToolStarted():
                self.state = "running"
                self._started = time.monotonic()
            case ToolOutput() if self.state == "running":
                self.output = (self.output + event.text)[-LIVE_CHARACTERS:]
            case ToolFinished():
                self.state = "done" if event.ok else "refused" if event.refused else "failed"
                self.output = event.output
                self.diff = event.diff
                self.seconds = event.seconds

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw the call in the panel: its name, status and subject, and the end of its output."""
        subject = [canvas.line(Text(f"{self._indent}  {one_line(self.event.subject)}"))] if self.event.subject else []
        return [canvas.line(self.title(canvas), right=self.facts(canvas)), *subject, *self._tail(canvas)]

    def draw_inline(self, canvas: Canvas) -> list[Strip]:
        """The call in the conversation, with the start of its diff."""
        title = self.title(canvas).append(f" {one_line(self.event.subject)}")
        strips = [canvas.line(title, right=self.facts(canvas)), *self._tail(canvas)]
        lines = list(islice(read_diff(self.diff[:PIECE]), DIFF_LINES + 2))
        if lines and lines[0].sign == "file" and lines[0].text.startswith(self.event.subject):
            del lines[0]
        strips += Diff(lines[:DIFF_LINES], digits=5).draw(canvas)
        is_cut = len(lines) > DIFF_LINES or len(self.diff) > PIECE
        return [*strips, canvas.note("… Ctrl+O shows the rest")] if is_cut else strips

    def title(self, canvas: Canvas) -> Text:
        """Return its status icon and its name."""
        mark, ink = _MARKS[self.state]
        name = one_line(self.event.name)
        return Text.assemble(self._indent, (f"{mark} ", getattr(canvas.palette, ink)), (name, "bold"))

    def facts(self, canvas: Canvas) -> Text:
        """Return its status, unless the icon says enough, its duration and its risk."""
        seconds = int(time.monotonic() - self._started) if self.state == "running" else self.seconds
        words = ["" if self.state == "done" else self.state, duration(seconds) if seconds >= 0.05 else ""]
        facts = Text("".join(f"{word} · " for word in words if word), canvas.palette.muted)
        urgent = self.event.risk is ToolRisk.HIGH and self.state == "waiting"
        return facts.append("you" if self.by_user else self.event.risk.name, canvas.palette.warning if urgent else "")

    @property
    def _indent(self) -> str:
        return "  " * min(self.depth, 4)

    def _tail(self, canvas: Canvas) -> list[Strip]:
        if self.by_user:
            most = 200 if canvas.expanded else 20
        else:  # Of the calls that succeeded, only a test run shows output: its counts.
            most = 3 if self.state != "done" else int(self.event.name == "run_tests")
        if not (most and self.output.strip()):
            return []
        end = _COLOUR_CODE.sub("", self.output[-LIVE_CHARACTERS:]).replace("\r\n", "\n").rstrip()
        lines = [line.rpartition("\r")[2] for line in end.split("\n") if self.by_user or line.strip()]
        lead = (f"{self._indent}  │ ", canvas.palette.muted)
        ink = "" if self.by_user else canvas.palette.muted
        cut = [canvas.note("… Ctrl+O shows the start")] if self.by_user and len(lines) > most else []
        return cut + [canvas.line(Text.assemble(lead, (printable(line[:400]), ink))) for line in lines[-most:]]
