"""Small dialogs that commands share. Each gives None if the user backs out."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from pygent.messages import printable

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """A titled box with some words above its one control."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss"), ("pageup", "page(-1)"), ("pagedown", "page(1)")]
    AUTO_FOCUS = "OptionList, Input, TextArea"
    KEYS = "Enter confirms · Esc goes back"

    def __init__(self, title: str, control: OptionList | Input | TextArea, words: str = "") -> None:
        super().__init__()
        self._title, self._control, self._words = title, control, words
        if not isinstance(control, OptionList):
            control.cursor_blink = False  # Blinking would wake the app twice a second.

    def compose(self) -> ComposeResult:
        """The box."""
        with Vertical() as box:
            box.border_title, box.border_subtitle = Text(printable(self._title)), self.KEYS
            if self._words:
                yield VerticalScroll(Static(printable(self._words), markup=False))
            yield self._control

    def action_page(self, pages: int) -> None:
        """Scroll the words."""
        for words in self.query(VerticalScroll):
            words.scroll_relative(y=pages * words.size.height, animate=False)


class Choose(Dialog[int]):
    """Picks one of some options, and gives its index."""

    def __init__(self, title: str, options: Sequence[str], words: str = "") -> None:
        super().__init__(title, OptionList(*(Text(printable(option)) for option in options)), words)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        """Give the choice."""
        self.dismiss(event.option_index)


class AskLine(Dialog[str]):
    """Asks for one line."""

    def __init__(self, title: str, words: str = "", *, value: str = "", secret: bool = False) -> None:
        super().__init__(title, Input(value, password=secret, select_on_focus=False), words)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Give the line."""
        self.dismiss(event.value.strip())


class EditText(Dialog[str]):
    """Lets the user change a longer text, beginning at a `line`."""

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+s", "save", "Save")]
    KEYS = "Ctrl+S saves · Esc goes back"

    def __init__(self, title: str, text: str, words: str = "", *, line: int = 0) -> None:
        editor = TextArea(text, show_line_numbers=True)
        editor.cursor_location = (line, 0)  # At once: a later move would misplace what has been typed by then.
        super().__init__(title, editor, words)

    def on_mount(self) -> None:
        """Scroll to the cursor, once the text has its size."""
        self.call_after_refresh(self.query_one(TextArea).scroll_cursor_visible, center=True)

    def action_save(self) -> None:
        """Give the text."""
        self.dismiss(self.query_one(TextArea).text)
