"""Search in the conversation."""

from typing import ClassVar

from textual.binding import BindingType
from textual.widgets import Input

from pygent.tui.widgets.transcript import Transcript

KEYS = "Enter or ↑ older · ↓ newer · Esc closes"


class FindBar(Input):
    """The search box. It replaces the input during a search, and leaves the view at the match."""

    BINDINGS: ClassVar[list[BindingType]] = [("enter,up", "step(-1)"), ("down", "step(1)"), ("escape", "close")]

    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self.cursor_blink = False
        self.display = False
        self.border_title = "Find"
        self.border_subtitle = KEYS
        self._transcript = transcript

    def open(self, words: str = "") -> None:
        """Begin a search."""
        self.screen.add_class("finding")
        self.display = True
        self.value = words
        self.screen.set_focus(self)

    def on_input_changed(self) -> None:
        """Search as the user types."""
        self.border_title = "Find" if self._transcript.find(self.value) or not self.value else "Find · no match"

    def action_step(self, step: int) -> None:
        """Go to the match before or after."""
        self.border_title = "Find" if self._transcript.find(self.value, step) else "Find · no more matches"

    def action_close(self) -> None:
        """Give the keyboard back to the input."""
        self.display = False
        self.value = ""
        self.screen.remove_class("finding")
        self.screen.set_focus(self.screen.query_one("Composer"))
