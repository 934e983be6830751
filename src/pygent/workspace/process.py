"""Runs programs detached from the user's terminal, so that none can prompt there or be left running."""

import asyncio
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from pygent.workspace import reaper
from pygent.workspace.current_draft import wait_for_draft
from pygent.workspace.output import LIVE_BYTES, LiveOutput, Output, clean

LINGER_SECONDS = 0.2  # For the last output of a child, such as the `tee` in `make > >(tee log)`.
GRACE_SECONDS = 1.0  # Between SIGTERM and SIGKILL, so that git and the like can remove their locks.
QUIET_SECONDS = 0.3  # A program that has printed nothing for this long has probably answered.
TERMINAL_SIZE = (50, 160)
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

SandboxKind = Literal["writable", "read-only"]

_serials = itertools.count(1)


class Monitor:
    """Serves a command while it runs. This one does nothing; the sandbox has its own.

    Attributes:
        sandbox: The kind of sandbox that the command runs in, if any.
        ports: For each port that it listens on in the sandbox, the port on the user's loopback that leads there.
        notes: What the model has yet to be told, such as a host that was refused.
    """

    def __init__(self, sandbox: SandboxKind | None = None) -> None:
        self.sandbox = sandbox
        self.ports: dict[int, int] = {}
        self.notes: list[str] = []

    def start(self, command: "Command") -> None:
        """Called when the command has started."""

    def interrupt(self) -> None:
        """Called when the command is being stopped."""

    async def finish(self, status: int | None) -> None:
        """Called when the command has exited, before its result is reported."""

    def take_notes(self) -> list[str]:
        """The notes that the model has not been given yet."""
        return [self.notes.pop(0) for _ in range(len(self.notes))]

    def take_waited_seconds(self) -> float:
        """How long the command has waited for the user since the previous call of this method."""
        return 0


@dataclass(frozen=True)
class Launch:
    """A program to start, with its working directory and environment.

    Attributes:
        tty: Whether it gets a pseudo-terminal of its own, in place of a pipe and no input.
        wrapper: A program that runs it. In the sandbox, the wrapper stays outside.
        descriptors: The open files that it inherits.
        monitor: What serves it while it runs.
    """

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    tty: bool = False
    wrapper: Sequence[str] = ()
    descriptors: Sequence[int] = ()
    monitor: Monitor = field(default_factory=Monitor, compare=False)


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
    await wait_for_draft()
    return await Command(launch, on_output, stdin).finish(timeout)


class Command:
    """A running program. It starts at once, in its own session, so it cannot reach the user's terminal.

    Attributes:
        line: The command line that the user sees for it.
        started: When it started, in `time.monotonic` seconds.
    """

    def __init__(
        self, launch: Launch, on_output: Callable[[str], None] | None = None, stdin: bytes | None = None, line: str = ""
    ) -> None:
        self.launch = launch
        self.line = line
        self.started = time.monotonic()
        self._serial = f"{next(_serials)}."
        self._output = Output()
        self._recent = bytearray()
        self._output_at = 0.0
        self._live = LiveOutput(on_output) if on_output else None
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._over = asyncio.Event()
        self._left_children = False
        self._is_reaped = False
        self._loop = asyncio.get_running_loop()
        self._process, self._pipe = _spawn(launch, {reaper.MARK: self._serial}, stdin)
        reaper.watch(self._process.pid)
        os.set_blocking(self._pipe, False)
        self._loop.add_reader(self._pipe, self._read)
        # A thread of its own: long-lived commands would use up the loop's shared pool.
        threading.Thread(target=self._reap, daemon=True).start()
        self._supervisor = asyncio.create_task(self._supervise())
        launch.monitor.start(self)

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

    def recent_output(self) -> str:
        """The end of the output, whether or not it has been taken."""
        return clean(self._recent.decode(errors="replace"))

    def processes(self) -> set[int]:
        """The ids of the program and of everything that it started, including daemons. It blocks."""
        groups = [] if self._is_reaped else [self._process.pid]  # The id of an ended group may have been reused.
        return reaper.family(groups, f"{reaper.MARK}={self._serial}")

    async def type(self, text: str, seconds: float) -> bool:
        """Type into the program's terminal, and wait up to `seconds` for it to answer. Returns whether it took all."""
        data = text.encode(errors="replace")
        typed_at = time.monotonic()
        while not self._exited.is_set() and time.monotonic() < typed_at + seconds:
            if data:
                with suppress(OSError):  # The terminal's buffer is full, or the program has closed it.
                    data = data[os.write(self._pipe, data) :]
            elif time.monotonic() > max(typed_at, self._output_at) + QUIET_SECONDS:
                break
            await asyncio.sleep(0.02)
        if self._exited.is_set():
            await self._over.wait()
        return not data

    async def wait(self, seconds: float) -> bool:
        """Wait up to `seconds` for the program to end, and return whether it did."""
        return await _wait(self._over, seconds)

    async def finish(self, timeout: float) -> Finished:
        """Wait for the program to end. Stop it on cancellation, or at the timeout, which pauses for the user."""
        try:
            while timeout > 0 and not await _wait(self._exited, timeout):
                timeout = self.launch.monitor.take_waited_seconds()
            if in_time := self._exited.is_set():
                await self._over.wait()
        finally:
            if not self._over.is_set():
                await self.stop()
        return Finished(self.status if in_time else None, self.take_output(), self._left_children)

    async def stop(self) -> None:
        """Stop the program and everything that it started, including daemons: first with SIGTERM, then SIGKILL."""
        self.launch.monitor.interrupt()
        groups = [] if self._is_reaped else [self._process.pid]
        family = set[int]()
        try:
            family = await asyncio.to_thread(self.processes)
            # The shell first, or it could see its child end and exit as if all had gone well.
            reaper.send(sorted(family, key=lambda pid: pid != self._process.pid), signal.SIGTERM)
            if groups:
                await self.wait(GRACE_SECONDS)
            elif family:
                await asyncio.sleep(GRACE_SECONDS)
            family |= await asyncio.to_thread(self.processes)
        finally:
            reaper.send([*(-group for group in groups), *family], signal.SIGKILL)  # The shell first, or it reports it.
        if await _wait(self._exited, GRACE_SECONDS):
            await self._over.wait()

    def _reap(self) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._exited.set)

    def _read(self) -> None:
        try:
            data = os.read(self._pipe, 1 << 16)
        except BlockingIOError:
            return
        except OSError:  # This is how a pseudo-terminal ends.
            data = b""
        if not data:
            self._loop.remove_reader(self._pipe)
            self._drained.set()
            return
        self._output.add(data)
        self._recent += data
        del self._recent[:-LIVE_BYTES]
        self._output_at = time.monotonic()
        if self._live:
            self._live.add(data)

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
            self._is_reaped = True
            self._read()
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            if self._live:
                self._live.flush()
            try:
                await self.launch.monitor.finish(self._process.returncode)
            finally:
                self._over.set()


def _spawn(launch: Launch, mark: Mapping[str, str], stdin: bytes | None) -> tuple[subprocess.Popen[bytes], int]:
    """Start a program. Returns it, and pygent's end of its pipe or terminal."""
    ours, theirs = os.openpty() if launch.tty else os.pipe()
    with ExitStack() as always, ExitStack() as on_failure:
        always.callback(os.close, theirs)
        on_failure.callback(os.close, ours)
        source: IO[bytes] | int = subprocess.DEVNULL
        if launch.tty:  # bash makes it the controlling terminal of the new session, by opening it.
            termios.tcsetwinsize(theirs, TERMINAL_SIZE)
            source = theirs
        elif stdin is not None:  # A file, since a pipe would block on a program that does not read.
            source = file = always.enter_context(tempfile.TemporaryFile())
            file.write(stdin)
            file.seek(0)
        process = subprocess.Popen(
            [*launch.wrapper, *launch.argv],
            cwd=launch.cwd,
            env={**launch.env, **UNATTENDED, **mark},
            stdin=source,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            pass_fds=launch.descriptors,
        )
        on_failure.pop_all()
    return process, ours


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


@dataclass(frozen=True)
class BackgroundStatus:
    """What the user sees of a background command.

    Attributes:
        id: Its number.
        line: Its command line.
        status: Its exit status, or None while it runs.
        seconds: How long ago it started.
        ports: For each port that it listens on in the sandbox, the port on the user's loopback that leads there.
    """

    id: int
    line: str
    status: int | None
    seconds: float
    ports: Mapping[int, int]
