"""The app's view of a tool call, and how it is drawn in the panel and in the conversation."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.text import Text
from textual.strip import Strip

from pygent.events import ToolCalled, ToolFinished, ToolOutput, ToolStarted
from pygent.messages import ToolRisk, printable
from pygent.tui.drawing.canvas import Canvas, count, duration, one_line
from pygent.tui.drawing.code import PIECE, Diff, DiffLine, counts_text, line_counts, read_diff
from pygent.tui.drawing.wording import COMMAND_TOOLS, NOT_STARTED, outcome_of, subject_of, verb_of, without_notes

LIVE_CHARACTERS = 20_000
RESULT_CHARACTERS = 50_000
DIFF_LINES = 14
TAIL_LINES = 3
USER_LINES = 20
_MARKS = {
    "waiting": ("○", "warning"),
    "running": ("●", "primary"),
    "done": ("✓", "success"),
    "failed": ("✗", "error"),
    "refused": ("⊘", "warning"),
    "not run": ("⊘", "warning"),
}
_NEVER_STARTED = "[Interrupted before it ran.]"
_FILLER = " \t\r-=_~^─━"  # A line of only these is not worth one of the few that are shown.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
_SAID_BY_USER = re.compile(r"^(The user (refused this call|answered)[:.]|Refused:) ?")


@dataclass(eq=False)
class CallView:
    """One call.

    Attributes:
        depth: How many calls it runs inside.
        by_user: Whether it is a command that the user typed after "!".
        live: The end of the output that came while it ran.
        output: Its result.
        background: The state of the background command that it started, if any.
    """

    event: ToolCalled
    depth: int = 0
    by_user: bool = False
    state: str = "waiting"
    live: str = ""
    output: str = ""
    background: str = ""
    diff: str = ""
    seconds: float = 0.0
    _started: float = field(default=0.0, repr=False)

    @property
    def text(self) -> str:
        """What a search of the conversation looks through."""
        return f"{self.event.subject}\n{self.output if self.by_user or self.event.name in COMMAND_TOOLS else self.diff}"

    def update(self, event: ToolStarted | ToolOutput | ToolFinished) -> None:
        """Update the call from an event."""
        match event:
            case ToolStarted():
                self.state = "running"
                self._started = time.monotonic()
            case ToolOutput() if self.state == "running":
                self.live = (self.live + event.text)[-LIVE_CHARACTERS:]
            case ToolFinished():
                self.state = "done" if event.ok else "refused" if event.refused else "failed"
                if not event.ok and event.output.startswith(_NEVER_STARTED):
                    self.state = "not run"
                self.output = event.output
                self.diff = event.diff
                self.seconds = event.seconds

    def draw(self, canvas: Canvas) -> list[Strip]:
        """Draw the call in the conversation: a line in words, then the end of its output or its diff."""
        palette = canvas.palette
        verb = self.event.name if self.by_user else verb_of(self.event, self.state)
        start = self.mark(canvas).append(f"{verb} ", "bold")
        facts = [counts_text(line_counts(self.diff), palette), *(Text(fact, palette.muted) for fact in self._facts())]
        if self.background:
            facts.append(Text(self.background, palette.primary if self._is_running else palette.muted))
        end = Text("").join(Text.assemble((" · ", palette.muted), fact) for fact in facts if fact)
        return [canvas.sentence(start, Text(self.subject), end), *self._tail(canvas), *self._diff(canvas)]

    def draw_row(self, canvas: Canvas) -> Strip:
        """Draw the call in one line, with its tool's name. Its risk shows only while it waits for approval."""
        palette = canvas.palette
        left = (
            self.mark(canvas)
            .append(one_line(self.event.name))
            .append(f" {one_line(self.event.subject)}", palette.muted)
        )
        if self.state == "waiting" and self.event.risk is not ToolRisk.LOW:
            return canvas.line(left, right=Text(self.event.risk.name, palette.warning))
        return canvas.line(left, right=Text(self._duration(0.05), palette.muted))

    def mark(self, canvas: Canvas) -> Text:
        """Return its indent and its status icon."""
        mark, ink = _MARKS["running" if self._is_running else self.state]
        return Text.assemble(self._indent, (f"{mark} ", getattr(canvas.palette, ink)))

    @property
    def subject(self) -> str:
        """What it acts on, in one line."""
        return one_line(subject_of(self.event, self.output))

    @property
    def is_plain_read(self) -> bool:
        """Whether it read a file and has nothing more to tell, so that it can share a line with others."""
        return self.event.name == "read_file" and self.state == "done"

    @property
    def _is_running(self) -> bool:
        return self.state == "running" or self.background.startswith("running")

    @property
    def _indent(self) -> str:
        return "  " * min(self.depth, 4)

    def _duration(self, shortest: float) -> str:
        seconds = int(time.monotonic() - self._started) if self.state == "running" else self.seconds
        return duration(seconds) if seconds >= shortest else ""

    def _facts(self) -> list[str]:
        if self.state in NOT_STARTED:
            return [self.state]
        finished = self.state != "running"
        outcome = outcome_of(self.event, self.output[-RESULT_CHARACTERS:], ok=self.state == "done") if finished else ""
        private = "private" if self.event.name == "!!" else ""
        return [one_line(outcome), self._duration(1) if self.event.name != "ask_user" else "", private]

    def _diff(self, canvas: Canvas) -> list[Strip]:
        lines = _near_changes(list(read_diff(self.diff[:PIECE])))
        if lines and lines[0].sign == "file" and lines[0].text.startswith(self.subject):
            del lines[0]
        strips = Diff(lines[:DIFF_LINES], digits=5).draw(canvas)
        if len(lines) > DIFF_LINES or len(self.diff) > PIECE:
            strips.append(canvas.line(Text(f"  … {canvas.keymap.hint('calls')} shows the rest", canvas.palette.muted)))
        return strips

    def _tail(self, canvas: Canvas) -> list[Strip]:
        palette = canvas.palette
        lead = Text(f"{self._indent}  │ ", palette.muted)
        is_command = self.by_user or self.event.name in COMMAND_TOOLS
        if self.state == "refused" or self.event.name == "ask_user" or (self.state == "failed" and not is_command):
            words = _SAID_BY_USER.sub("", self.output[:400])
            return canvas.wrap(Text(one_line(words), palette.muted), lead)[:TAIL_LINES] if words else []
        if not (is_command or self.state == "running"):
            return []
        most = (USER_LINES if self.by_user else TAIL_LINES) * (10 if canvas.expanded else 1)
        # What run_tests returns is a report for the model. The log says more.
        output = self.output or self.live
        if self.event.name == "run_tests":
            output = self.live or self.output.partition("\n")[2] or output
        end = without_notes(_COLOUR_CODE.sub("", output[-LIVE_CHARACTERS:]).replace("\r\n", "\n")).rstrip()
        lines = [line.rpartition("\r")[2] for line in end.split("\n") if end and (self.by_user or line.strip(_FILLER))]
        room = canvas.width - lead.cell_len
        ink = "" if self.by_user else palette.muted
        strips = [canvas.line(Text.assemble(lead, (_squeezed(line, room), ink))) for line in lines[-most:]]
        if self.by_user and len(lines) > most:
            strips.insert(0, canvas.line(Text(f"  … {canvas.keymap.hint('calls')} shows the start", palette.muted)))
        return strips


def draw_reads(calls: Sequence[CallView], canvas: Canvas) -> Strip:
    """Draw a run of reads as one line."""
    names = list(dict.fromkeys(call.subject for call in calls))
    total = Text(f" · {count(len(names), 'file')}" if names[1:] else "", canvas.palette.muted)
    if len(", ".join(names)) > canvas.width - 20:
        names = [name.rpartition("/")[2] for name in names]
    return canvas.sentence(calls[0].mark(canvas).append("Read ", "bold"), Text(", ".join(names)), total)


def _near_changes(lines: list[DiffLine]) -> list[DiffLine]:
    """Keep one unchanged line on each side of a change. The line numbers show the gaps."""
    return [
        line
        for number, line in enumerate(lines)
        if line.sign != " " or any(near.sign in ("+", "-") for near in lines[max(number - 1, 0) : number + 2])
    ]


def _squeezed(line: str, room: int) -> str:
    """Shorten the padding of a line that is too long, such as the rules around pytest's counts."""
    line = printable(line[:400])
    return re.sub(r"([ =_-])\1{7,}", r"\1\1\1", line) if len(line) > room else line
