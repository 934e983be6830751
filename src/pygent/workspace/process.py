"""Runs programs detached from the terminal, so that none can wait for input or be left running."""

import asyncio
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pygent.workspace import reaper
from pygent.workspace.output import LiveOutput, Output

LINGER_SECONDS = 0.2  # For the last output of a child, such as the `tee` in `make > >(tee log)`.
GRACE_SECONDS = 1.0  # Between SIGTERM and SIGKILL, so that git and the like can remove their locks.
UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "SUDO_ASKPASS"), "false"),
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),  # Git continues with the text that it proposed.
    **dict.fromkeys(("SSH_ASKPASS_REQUIRE", "GCM_INTERACTIVE"), "never"),
    "GIT_ASKPASS": "",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}

_serials = itertools.count(1)


@dataclass(frozen=True)
class Launch:
    """A program to start, with its working directory and environment."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]


@dataclass(frozen=True)
class Finished:
    """How a program ended.

    Attributes:
        status: Its exit status, or None if it timed out.
        output: stdout and stderr together, as clean text. Very long output loses its middle.
        left_children: Whether it left processes running, which were then ended.
    """

    status: int | None
    output: str
    left_children: bool = False


def shell_argv(command: str) -> list[str]:
    """The arguments that run a command line in bash, or sh, whatever the user's own shell is."""
    return [shutil.which("bash") or "/bin/sh", "-c", command]


async def run(
    launch: Launch, timeout: float, on_output: Callable[[str], None] | None = None, *, stdin: bytes | None = None
) -> Finished:
    """Run a program to completion. A timeout or a cancellation kills it and its descendants."""
    return await Command(launch, on_output, stdin).finish(timeout)


class Command:
    """A running program. It starts at once, in its own session, so it has no terminal to prompt on."""

    def __init__(
        self, launch: Launch, on_output: Callable[[str], None] | None = None, stdin: bytes | None = None
    ) -> None:
        self._serial = f"{next(_serials)}."
        self._output = Output()
        self._hold_connection = LiveOutput(on_output) if on_output else None
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._over = asyncio.Event()
        self._left_children = False
        self._loop = asyncio.get_running_loop()
        self._process = _spawn(launch, {reaper.MARK: self._serial}, stdin)
        reaper.watch(self._process.pid)
        assert self._process.stdout
        self._pipe = self._process.stdout
        os.set_blocking(self._pipe.fileno(), False)
        self._loop.add_reader(self._pipe, self._read)
        # A thread of its own: long-lived commands would use up the loop's shared pool.
        threading.Thread(target=self._reap, daemon=True).start()
        self._supervisor = asyncio.create_task(self._supervise())

    @property
    def status(self) -> int | None:
        """The exit status as a shell gives it, or None while the program runs."""
        code = self._process.returncode if self._over.is_set() else None
        return 128 - code if code and code < 0 else code

    def take_output(self) -> str:
        """The output since the previous call of this method."""
        output = self._output
        self._output = Output()
        return output.text()

    async def wait(self, seconds: float) -> bool:
        """Wait up to `seconds` for the program to end, and return whether it did."""
        return await _wait(self._over, seconds)

    async def finish(self, timeout: float) -> Finished:
        """Wait for the program to end. Stop it at the timeout, or on cancellation."""
        try:
            in_time = await _wait(self._exited, timeout)
            if in_time:
                await self._over.wait()
        finally:
            if not self._over.is_set():
                await self.stop()
        return Finished(self.status if in_time else None, self.take_output(), self._left_children)

    async def stop(self) -> None:
        """Stop the program and everything that it started, including daemons: first with SIGTERM, then SIGKILL."""
        groups = [] if self._over.is_set() else [self._process.pid]  # The id of an ended group may have been reused.
        mark = f"{reaper.MARK}={self._serial}"
        family = set[int]()
        try:
            family = await asyncio.to_thread(reaper.family, groups, mark)
            reaper.send(family, signal.SIGTERM)
            if groups:
                await self.wait(GRACE_SECONDS)
            elif family:
                await asyncio.sleep(GRACE_SECONDS)
            family |= await asyncio.to_thread(reaper.family, groups, mark)
        finally:
            reaper.send([*family, *(-group for group in groups)], signal.SIGKILL)
        await self.wait(GRACE_SECONDS)

    def _reap(self) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._exited.set)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if data := os.read(self._pipe.fileno(), 1 << 16):
                self._output.add(data)
                if self._hold_connection:
                    self._hold_connection.add(data)
            else:
                self._loop.remove_reader(self._pipe)
                self._drained.set()

    async def _supervise(self) -> None:
        """Wait for the program to exit, and not for its pipe to close, since a child may keep that open."""
        group = self._process.pid
        try:
            await self._exited.wait()
            await _wait(self._drained, LINGER_SECONDS)
            self._left_children = reaper.send([-group], 0) and await asyncio.to_thread(reaper.runs, group)
        finally:
            reaper.send([-group], signal.SIGKILL)
            reaper.release(group)
            self._read()
            self._loop.remove_reader(self._pipe)
            self._pipe.close()
            if self._hold_connection:
                self._hold_connection.flush()
            self._over.set()


def _spawn(launch: Launch, mark: Mapping[str, str], stdin: bytes | None) -> subprocess.Popen[bytes]:
    with ExitStack() as stack:
        source: IO[bytes] | int = subprocess.DEVNULL
        if stdin is not None:  # A file, since a pipe would block on a program that does not read.
            source = file = stack.enter_context(tempfile.TemporaryFile())
            file.write(stdin)
            file.seek(0)
        return subprocess.Popen(
            launch.argv,
            cwd=launch.cwd,
            env={**launch.env, **UNATTENDED, **mark},
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
