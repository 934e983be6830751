"""Small dialogs that commands share. Each returns None if the user cancels."""

import re
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from pygent.messages import printable

Answer = TypeVar("Answer")
_URL_LINE = re.compile(r"^https?://\S+$", re.MULTILINE)


class Dialog(ModalScreen[Answer | None]):
    """A box with a title, some text, and one control."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "dismiss"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("ctrl+y", "copy_url"),
    ]
    AUTO_FOCUS = "OptionList, Input, TextArea"
    KEYS = "Enter confirms · Esc goes back"

    def __init__(self, title: str, control: OptionList | Input | TextArea, detail: str = "") -> None:
        super().__init__()
        self._title = title
        self._control = control
        self._detail = Text(printable(detail))
        self._url = ""
        if found := _URL_LINE.search(self._detail.plain):
            # A terminal cannot select or detect an address that is wrapped inside a box.
            self._url = found[0]
            self._detail.stylize(Style(link=self._url, underline=True), *found.span())
        if not isinstance(control, OptionList):
            control.cursor_blink = False  # Blinking would wake the app twice a second.

    def compose(self) -> ComposeResult:
        """Build the box."""
        with Vertical() as box:
            box.border_title = Text(printable(self._title))
            box.border_subtitle = f"Ctrl+Y copies the address · {self.KEYS}" if self._url else self.KEYS
            if self._detail:
                yield VerticalScroll(Static(self._detail))
            yield self._control

    def action_copy_url(self) -> None:
        """Copy the address that the text shows, if any."""
        if self._url:
            self.app.copy_to_clipboard(self._url)

    def action_page(self, pages: int) -> None:
        """Scroll the text."""
        for detail in self.query(VerticalScroll):
            detail.scroll_relative(y=pages * detail.size.height, animate=False)


class Choose(Dialog[int]):
    """Asks the user to choose an option, and returns its index."""

    def __init__(self, title: str, options: Sequence[str], detail: str = "") -> None:
        super().__init__(title, OptionList(*(Text(printable(option)) for option in options)), detail)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        """Return the choice."""
        self.dismiss(event.option_index)


class ConfirmQuit(Choose):
    """Says what quitting would end. It returns 0 to quit."""

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+d", "dismiss(0)")]

    def __init__(self, lines: Sequence[str]) -> None:
        detail = "\n".join(["Quitting ends this work in the background:", *(f"  {line}" for line in lines)])
        super().__init__("Quit?", ["Quit, and end it", "Stay"], detail)


class ChooseTheme(Choose):
    """Shows each theme while it is highlighted."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__("Theme", names)
        self._names = names
        self._before = self.app.theme
        assert isinstance(self._control, OptionList)
        self._control.highlighted = names.index(self._before)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        """Preview a theme."""
        self.app.theme = self._names[event.option_index]

    def dismiss(self, result: int | None = None) -> AwaitComplete:
        """Go back to the earlier theme if none was chosen."""
        if result is None:
            self.app.theme = self._before
        return super().dismiss(result)


class AskLine(Dialog[str]):
    """Asks for one line."""

    def __init__(self, title: str, detail: str = "", *, value: str = "", secret: bool = False) -> None:
        super().__init__(title, Input(value, password=secret, select_on_focus=False), detail)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Return the line."""
        self.dismiss(event.value.strip())


class EditText(Dialog[str]):
    """Lets the user edit a longer text, with the cursor at `line`."""

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+s", "save", "Save")]
    KEYS = "Ctrl+S saves · Esc goes back"

    def __init__(self, title: str, text: str, detail: str = "", *, line: int = 0) -> None:
        editor = TextArea(text, show_line_numbers=True)
        editor.cursor_location = (line, 0)  # At once: a later move would misplace what has been typed by then.
        super().__init__(title, editor, detail)

    def on_mount(self) -> None:
        """Scroll to the cursor, once the text has its size."""
        self.call_after_refresh(self.query_one(TextArea).scroll_cursor_visible, center=True)

    def action_save(self) -> None:
        """Return the text."""
        self.dismiss(self.query_one(TextArea).text)
