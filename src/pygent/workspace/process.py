"""Runs a program to its end, away from the terminal."""

import asyncio
import codecs
import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    """A program to start, where, and with which variables."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]


@dataclass(frozen=True)
class Finished:
    """How a program ended. `status` is None if it ran out of time."""

    status: int | None
    output: str


def shell_argv(command: str) -> list[str]:
    """The arguments that run a command line in bash, or sh, whatever the user's own shell is."""
    return [shutil.which("bash") or "/bin/sh", "-c", command]


async def run(launch: Launch, timeout: float, on_output: Callable[[str], None] | None = None) -> Finished:
    """Run a program with no input. A timeout or a cancellation ends its whole process group."""
    process = await asyncio.create_subprocess_exec(
        *launch.argv,
        cwd=launch.cwd,
        env=launch.env,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    pieces: list[str] = []
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    try:
        async with asyncio.timeout(timeout):
            while data := await process.stdout.read(65536):
                pieces.append(decoder.decode(data))
                if on_output:
                    on_output(pieces[-1])
            return Finished(await process.wait(), "".join(pieces))
    except TimeoutError:
        return Finished(None, "".join(pieces))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
