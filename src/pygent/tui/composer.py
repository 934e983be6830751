"""Where the user types."""

from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea


class Composer(TextArea):
    """Several lines of input. Enter sends."""

    @dataclass
    class Submitted(Message):
        """The user sent some text."""

        text: str

    def __init__(self) -> None:
        super().__init__(placeholder="Ask for a change", highlight_cursor_line=False)
        self.cursor_blink = False  # Blinking would wake the app twice a second.
        self.border_subtitle = "Enter sends · Ctrl+J new line"

    def on_key(self, event: events.Key) -> None:
        """Send, or break the line."""
        if event.key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif event.key == "enter":
            if text := self.text.strip():
                self.clear()
                self.post_message(self.Submitted(text))
        else:
            return
        event.prevent_default()
        event.stop()
