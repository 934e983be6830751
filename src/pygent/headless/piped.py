"""Reads what was piped to `pygent -p`."""

import os
import select
import sys

from pygent.config.text import plain_text
from pygent.errors import UsageError
from pygent.headless.console import has_terminal

MAX_BYTES = 10_000_000
INPUT_TIMEOUT = 3.0  # Seconds. CI runners and editors leave standard input open and never write to it.


def piped_input(*, required: bool) -> str:
    """Standard input's text. Unless it is `required`, a pipe that stays silent at first is taken as empty."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    descriptor, data = sys.stdin.fileno(), bytearray()
    if not required and not select.select([descriptor], [], [], INPUT_TIMEOUT)[0]:
        if not _in_typed_pipeline():
            print(
                f"No standard input came in {INPUT_TIMEOUT:g} s; going on. `< /dev/null` skips the wait.",
                file=sys.stderr,
            )
            return ""
        print("Waiting for standard input...", file=sys.stderr)
    while piece := os.read(descriptor, 1 << 20):
        data += piece
        if len(data) > MAX_BYTES:
            raise UsageError(
                f"Standard input is over {MAX_BYTES:,} bytes. Save it to a file and name that in the task."
            )
    return plain_text(bytes(data))


def _in_typed_pipeline() -> bool:
    """Whether a person typed `slow | pygent`: their shell makes that a process group, led by its first command."""
    return has_terminal() and os.getpgrp() not in (os.getpid(), os.getpgid(os.getppid()))
