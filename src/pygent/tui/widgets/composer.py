"""The input box, where the user types."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import TextArea

from pygent.messages import Image, printable
from pygent.tui.drawing.canvas import count
from pygent.tui.input.bursts import Burst
from pygent.tui.input.history import History
from pygent.tui.input.mentions import mentioned
from pygent.tui.keys import keymap_of
from pygent.tui.widgets.suggestions import Suggestions

PLACEHOLDER = "Ask anything · @ file · / command · ! shell"
INLINE_LINES = 40
INLINE_CHARACTERS = 4_000
_TAG = re.compile(r"\[(?:Text|Image) \d+[^]\n]*]")


class Composer(TextArea):
    """A multi-line input. Enter sends. A long paste or an image is stored aside, and shown as a tag.

    Attributes:
        options: The answers to an open question. The arrow keys go through these in place of the history.
        take_back: Puts a queued message in the input, and returns whether there was one.
    """

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+underscore", "undo")]  # Ctrl+Z suspends.

    @dataclass
    class Submitted(Message):
        """The user sent a message. `as_typed` is the input as it was, with its tags."""

        text: str
        as_typed: str
        mentions: list[str]
        images: list[Image]

        @classmethod
        def of(cls, text: str) -> "Composer.Submitted":
            """Plain text, as if it had been typed."""
            return cls(text, text, mentioned(text), [])

    def __init__(self, suggestions: Suggestions) -> None:
        super().__init__(placeholder=PLACEHOLDER, highlight_cursor_line=False)
        self.cursor_blink = False  # Blinking would wake the app twice a second.
        self.earlier = History()
        self.options: Sequence[str] = ()
        self.take_back: Callable[[], bool] = bool
        self._suggestions = suggestions
        self._burst = Burst(self._end_burst)
        self._held: dict[str, str | Image] = {}

    @property
    def whole_text(self) -> str:
        """The text, with long pastes in the place of their tags."""
        return _TAG.sub(lambda tag: held if isinstance(held := self._held.get(tag[0]), str) else tag[0], self.text)

    def put(self, content: str | Image, *, alone: bool = False) -> None:
        """Insert at the cursor or, if `alone`, in place of the text."""
        if isinstance(content, Image):
            self._held[shown := f"[Image {len(self._held) + 1}]"] = content
        else:
            shown = content = content.replace("\r\n", "\n").replace("\r", "\n")
            lines = content.count("\n") + 1
            if lines > INLINE_LINES or len(content) > INLINE_CHARACTERS or printable(content) != content:
                size = count(lines, "line") if lines > 1 else count(len(content), "character")
                self._held[shown := f"[Text {len(self._held) + 1}: {size}]"] = content
        start, end = ((0, 0), self.document.end) if alone else self.selection
        self.move_cursor(self.replace(shown, start, end).end_location)

    def on_paste(self, event: events.Paste) -> None:
        """Insert a paste as text, whatever it contains."""
        event.prevent_default().stop()
        self._burst.end()
        self.put(event.text)

    def on_key(self, event: events.Key) -> None:
        """Collect the keys of a paste, and act on those that are not text."""
        if self._burst.takes(event) or self._use_key(event.key):
            event.prevent_default().stop()

    def on_text_area_changed(self) -> None:
        """Offer completions for the word at the cursor."""
        self._suggestions.follow(self._before_cursor)

    @property
    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _end_burst(self, first: str, rest: str) -> None:
        """Insert keys that came at once. One line and then Enter or Tab is how a slow link delivers typing."""
        last_key = {"\r": "enter", "\t": "tab"}.get(rest[-1])
        is_command = (self.text + rest).lstrip().startswith("!")
        if last_key and not is_command and not re.search("[\r\n]", rest[:-1]):
            self.put(rest[:-1])
            self._use_key(last_key)
            return
        if first and self._before_cursor.endswith(first):  # So that a tag stands for the whole paste.
            row, column = self.cursor_location
            self.delete((row, column - len(first)), (row, column))
            rest = first + rest
        self.put(rest)

    def _use_key(self, key: str) -> bool:
        """Complete, send, break the line, or go through the history. Returns whether the key was used."""
        if key in ("enter", "tab", "up", "down", "escape"):
            self._suggestions.follow(self._before_cursor, at_once=True)
        if self._suggestions.display and self._suggest(key):
            pass
        elif key in keymap_of(self.app).keys["newline"]:
            self.put("\n")
        elif key == "enter":
            self._submit()
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        else:
            return key == "tab"
        return True

    def _suggest(self, key: str) -> bool:
        """Pass a key to the list of completions, and return whether it was used."""
        if key in ("up", "down"):
            self._suggestions.move(-1 if key == "up" else 1)
        elif key == "escape":
            self._suggestions.dismiss(self._before_cursor)
        elif key in ("tab", "enter") and (choice := self._suggestions.choice(by_enter=key == "enter")):
            typed, whole = choice
            row, column = self.cursor_location
            self.move_cursor(self.replace(f"{whole} ", (row, column - len(typed)), (row, column)).end_location)
            return key == "tab" or not whole.startswith("/")
        else:
            return False
        return True

    def _submit(self) -> None:
        if text := self.whole_text.strip():
            images = [held for tag, held in self._held.items() if isinstance(held, Image) and tag in self.text]
            self.post_message(self.Submitted(text, self.text, mentioned(self.text), images))
            self.earlier.add(text)
            self.clear()

    def _recall(self, back: int) -> None:
        if self.options and self.whole_text in ("", *self.options):
            place = self.options.index(self.whole_text) - back if self.text else -max(back, 0)
            self.put(self.options[place % len(self.options)], alone=True)
        elif back > 0 and not self.text and self.take_back():
            pass
        elif (text := self.earlier.step(back, self.text)) is not None:
            self.put(text, alone=True)
            self._suggestions.dismiss(self._before_cursor)
