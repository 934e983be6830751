"""Collects a program's output in bounded memory, and returns it as clean text."""

import asyncio
import codecs
import re
from collections.abc import Callable

KEPT_BYTES = 500_000  # For the head, and the same again for the tail.
LIVE_BYTES = 16_000
LIVE_SECONDS = 0.05

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]{0,40}|\][^\x07\x1b\n]{0,500})?|\r)\Z")
_CONTROL = re.compile(r"[^\n\x08]\x08|[\x01-\x08\x0b-\x1f\x7f-\x9f]")


def clean(text: str) -> str:
    """Text without colours and control characters, and with only the last state of a line that was redrawn."""
    text = _ESCAPE.sub("", text).replace("\0", "\n")
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _CONTROL.sub("", text)


class Output:
    """The head and the tail of a stream of any length."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        """Add the next chunk."""
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - KEPT_BYTES) > 0:
            del self._tail[:excess]
            self._left_out += excess

    def text(self) -> str:
        """The kept output, with a note where the middle was dropped."""
        head = self._head
        tail = self._tail
        gap = b""
        if self._left_out:
            # Cut between lines where possible, since half of a secret would not be redacted.
            head = head[: head.rfind(b"\n", -LIVE_BYTES) + 1 or None]
            tail = tail[tail.find(b"\n", 0, LIVE_BYTES) + 1 :]
            left_out = self._left_out + 2 * KEPT_BYTES - len(head) - len(tail)
            gap = (b"" if head.endswith(b"\n") else b"\n") + f"[{left_out:,} bytes of output were not kept.]\n".encode()
        return clean((head + gap + tail).decode(errors="replace"))


class LiveOutput:
    """Forwards output at a rate that a screen can draw. If it comes too fast, only the latest is shown."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._waiting = bytearray()
        self._unfinished = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        """Add the next chunk."""
        self._waiting += data
        if len(self._waiting) > LIVE_BYTES:
            self._waiting[:-LIVE_BYTES] = b"\n[...]\n"
        self._timer = self._timer or asyncio.get_running_loop().call_later(LIVE_SECONDS, self.flush)

    def flush(self) -> None:
        """Show the buffered output, except for an incomplete escape sequence or line ending."""
        if self._timer:
            self._timer.cancel()
        text = self._unfinished + self._decoder.decode(self._waiting)
        self._timer = None
        self._waiting = bytearray()
        cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        text, self._unfinished = text[:cut], text[cut:]
        # What was shown cannot be redrawn, so a progress bar's next state starts a new line.
        if shown := clean(f"\n{text[1:]}" if text[:1] == "\r" and text[1:2] != "\n" else text):
            self._show(shown)
