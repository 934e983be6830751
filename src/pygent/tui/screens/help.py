"""The keys, and the table of slash commands."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from pygent.slash.command import SlashCommand
from pygent.tui.drawing.canvas import Canvas, one_line
from pygent.tui.keys import Keymap
from pygent.tui.screens.scrollable_modal import Heading, ScrollableModal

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

    def __init__(self, commands: Iterable[SlashCommand], keymap: Keymap) -> None:
        super().__init__("Help", "↑↓ scroll · Esc goes back")
        rows = [_Row(f"/{row.name}", row.summary, row.arguments, keymap.key_of(row.name)) for row in commands]
        self.view.fill([*_key_rows(keymap), Heading("Commands"), *rows], (0, 0))


def _key_rows(keymap: Keymap) -> list[_Row]:
    key = keymap.key_of
    rows = [
        _Row("Enter", "Send. During work, the model gets it at its next step."),
        _Row(key("newline"), "New line."),
        _Row("↑ ↓", "Earlier messages. ↑ first takes back a queued one."),
        _Row("@ /", "Attach a file or a folder; use a command."),
        _Row("! !!", "Run a shell line. With !!, the model is not told."),
        _Row("Esc", "Interrupt."),
        _Row(f"{key('page_up')} {key('page_down')}", f"Scroll. {key('top')} and {key('bottom')} go all the way."),
        _Row(key("palette"), "The command palette."),
        _Row(key("suspend"), "Suspend pygent. fg brings it back."),
        _Row("Ctrl+C", "Copy, interrupt or clear. Twice quits, as does Ctrl+D."),
    ]
    return [row for row in rows if row.name.strip()]
