"""Reads what was piped to `pygent -p`."""

import os
import select
import sys

from pygent.config.text import plain_text
from pygent.errors import UsageError
from pygent.headless.console import has_terminal

MAX_BYTES = 10_000_000
INPUT_TIMEOUT = 3.0  # Seconds. CI runners and editors leave stdin open and never write to it.


def piped_input(*, required: bool) -> str:
    """Return the text on stdin. Unless it is `required`, a pipe that stays silent at first counts as empty."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    descriptor = sys.stdin.fileno()
    data = bytearray()
    if not required and not select.select([descriptor], [], [], INPUT_TIMEOUT)[0]:
        if not _in_typed_pipeline():
            print(
                f"Nothing arrived on stdin in {INPUT_TIMEOUT:g} s; continuing. `< /dev/null` skips the wait.",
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
    """Return whether a person typed `slow | pygent`: their shell puts both in a process group led by `slow`."""
    return has_terminal() and os.getpgrp() not in (os.getpid(), os.getpgid(os.getppid()))
