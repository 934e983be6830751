"""Recognises a paste from a terminal that does not bracket it, by the speed of its keys."""

import asyncio
from collections.abc import Callable

from textual import events

GAP = 0.008  # Seconds. Nobody types this fast.
SILENCE = 0.03  # Seconds without a key that end a burst.
SHOWN_AT_ONCE = 16  # Characters. A slow link delivers typing in bursts too.


class Burst:
    """Collects the keys that arrive at once. The first few are not held back, so typing is never delayed.

    Args:
        on_end: Gets the text at the start, which is already in the input, and the text of the rest.
    """

    def __init__(self, on_end: Callable[[str, str], None]) -> None:
        self._on_end = on_end
        self._previous: events.Key | None = None
        self._shown = ""
        self._characters: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    def takes(self, key: events.Key) -> bool:
        """Collect a key if it is part of a burst."""
        character = _text_of(key)
        previous = self._previous
        self._previous = key
        follows_at_once = previous and _text_of(previous) and key.time - previous.time < GAP
        if not (character and (self._timer or follows_at_once)):
            self.end()
            self._shown = character if key.is_printable else ""
            return False
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(SILENCE, self.end)
        if key.is_printable and not self._characters and len(self._shown) < SHOWN_AT_ONCE:
            self._shown += character
            return False
        self._characters.append(character)
        return True

    def end(self) -> None:
        """Hand over what was collected, if anything."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if text := "".join(self._characters):
            shown = self._shown
            self._shown = ""
            self._characters = []
            self._on_end(shown, text)


def _text_of(key: events.Key) -> str:
    return {"enter": "\r", "tab": "\t", "ctrl+j": "\n"}.get(key.key) or (key.is_printable and key.character) or ""
