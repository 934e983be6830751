"""The keys, and the table of slash commands."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from pygent.slash.command import SlashCommand
from pygent.tui.drawing.canvas import Canvas, one_line
from pygent.tui.screens.main import key_of
from pygent.tui.screens.scrollable_modal import Heading, ScrollableModal

KEYS = {
    "Enter": "Send. During work, the model gets it at its next step.",
    "Ctrl+J": "New line.",
    "↑ ↓": "Earlier messages.",
    "@ / !": "Attach a file, use a command, run a shell line yourself.",
    "Esc": "Interrupt.",
    "PgUp PgDn": "Scroll. Ctrl+Home and Ctrl+End go all the way.",
    "Ctrl+P": "The command palette.",
    "Ctrl+C": "Copy, interrupt or clear. Twice quits, as does Ctrl+D.",
}
COLUMN = 14


@dataclass(eq=False)
class _Row:
    name: str
    words: str
    arguments: str = ""
    key: str = ""

    def draw(self, canvas: Canvas) -> list[Strip]:
        palette = canvas.palette
        lead = Text.assemble((f"{one_line(self.name):<{COLUMN - 1}} ", "bold"))
        parts = ((self.arguments, palette.muted), (self.words, ""), (self.key, palette.primary))
        return canvas.wrap(Text(" ").join(Text(one_line(words), ink) for words, ink in parts if words), lead)


class Help(ScrollableModal[None]):
    """The help screen."""

    def __init__(self, commands: Iterable[SlashCommand]) -> None:
        super().__init__("Help", "↑↓ scroll · Esc goes back")
        rows = [_Row(f"/{row.name}", row.summary, row.arguments, key_of(row.name)) for row in commands]
        self.view.fill([*(_Row(key, words) for key, words in KEYS.items()), Heading("Commands"), *rows], (0, 0))
