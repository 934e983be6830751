"""The panel of tool calls."""

from dataclasses import dataclass

from rich.text import Text
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from pygent.events import ToolCalled, ToolFinished, ToolOutput, ToolStarted
from pygent.messages import printable

TAIL_LINES = 3
_LOOKS = {
    "waiting": ("○", "yellow"),
    "running": ("●", "cyan"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "refused": ("⊘", "yellow"),
}


@dataclass
class _Row:
    call: ToolCalled
    state: str = "waiting"
    output: str = ""

    def draw(self) -> Text:
        mark, colour = _LOOKS[self.state]
        row = Text.assemble((f"{mark} ", colour), (printable(self.call.name), "bold"), " ")
        row.append(f"{printable(self.call.subject[:120])}\n").append(f"  {self.call.risk.name} · {self.state}", "dim")
        for line in self.output.strip().split("\n")[-TAIL_LINES:] if self.output else ():
            row.append(f"\n  {printable(line[:120])}", "dim")
        return row


class Activity(OptionList, can_focus=False):
    """Every call, with its risk and its state."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[_Row] = []
        self._places: dict[str, int] = {}

    def show(self, event: ToolCalled | ToolStarted | ToolOutput | ToolFinished) -> None:
        """Add a call, or bring its row up to date."""
        if isinstance(event, ToolCalled):
            self._places[event.id] = len(self._rows)
            self._rows.append(_Row(event))
            self.add_option(Option(self._rows[-1].draw()))
        row = self._rows[self._places[event.id]]
        match event:
            case ToolStarted():
                row.state = "running"
            case ToolOutput():
                row.output = (row.output + event.text)[-2000:]
            case ToolFinished():
                row.state = "done" if event.ok else "refused" if event.refused else "failed"
                row.output = "" if event.ok else event.output[-2000:]
        self.replace_option_prompt_at_index(self._places[event.id], row.draw())
        self.scroll_end(animate=False)

    def reset(self) -> None:
        """Drop all calls."""
        self._rows, self._places = [], {}
        self.clear_options()
