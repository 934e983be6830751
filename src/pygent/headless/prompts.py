"""Questions on the console, for subcommands such as `pygent login`."""

import asyncio
import os
import sys
import termios
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pygent.messages import printable
from pygent.prompter import Level


class ConsolePrompter:
    """Asks on stderr, and reads one line from stdin for each answer. The end of the input cancels."""

    def notify(self, text: str, level: Level = "info") -> None:
        """Print a message."""
        print(printable(text), file=sys.stdout if level == "info" else sys.stderr, flush=True)

    async def select(self, title: str, options: Sequence[str], detail: str = "") -> int | None:
        """List the options, and ask for a number."""
        hint = "\n".join(filter(None, [title, detail, *(f"  {n}. {option}" for n, option in enumerate(options, 1))]))
        while answer := await self.input(f"Number (1 to {len(options)})", hint):
            if answer.isdecimal() and 1 <= int(answer) <= len(options):
                return int(answer) - 1
            hint = "That is not one of the numbers. An empty line cancels."
        return None

    async def input(self, title: str, hint: str = "", *, secret: bool = False) -> str | None:
        """Ask for a line."""
        with _hidden_input(secret and os.isatty(0)):
            print(printable(f"{hint}\n{title}: ".lstrip("\n")), end="", file=sys.stderr, flush=True)
            line = b""
            try:
                while not line.endswith(b"\n") and (byte := await _read_byte()):
                    line += byte
            finally:
                if secret or not (line and os.isatty(0)):
                    print(file=sys.stderr)
        return line.decode("utf-8-sig", "replace").strip() if line else None


async def _read_byte() -> bytes:
    """Read without a buffer or a thread, so that the question can be cancelled and the next one loses nothing."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    try:
        loop.add_reader(0, readable.set)
    except OSError:  # A file cannot be waited for, and is always readable.
        readable.set()
    try:
        await readable.wait()
    finally:
        loop.remove_reader(0)
    return os.read(0, 1)


@contextmanager
def _hidden_input(hide: bool) -> Iterator[None]:
    if not hide:
        yield
        return
    before = termios.tcgetattr(0)
    termios.tcsetattr(0, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHO, *before[4:]])
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
