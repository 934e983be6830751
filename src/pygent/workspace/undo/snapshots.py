"""Saves and restores the state that `[[snapshots]]` declares, such as a database, with the user's own commands."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

from pygent.config.private import open_private
from pygent.config.scripts import check_scripts
from pygent.config.settings import Settings, SnapshotSettings
from pygent.errors import PygentError, explain
from pygent.workspace import reaper
from pygent.workspace.environment import command_environment
from pygent.workspace.process import UNATTENDED, shell_argv
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.states import SNAPSHOTS, State

_POLL_SECONDS = 0.1
_QUOTED = 500


class Snapshots:
    """The declared snapshots. The commands always come from today's settings, and never from the store.

    Attributes:
        interrupt: Set it to stop a command that is running.
    """

    def __init__(self, settings: Settings, contents: Contents, *, enabled: bool) -> None:
        self._settings = settings
        self._contents = contents
        self._declared = {SNAPSHOTS + one.name: one for one in settings.snapshots} if enabled else {}
        self.interrupt = threading.Event()

    @property
    def names(self) -> list[str]:
        """The names under which their changes are recorded."""
        return list(self._declared)

    def save(self, name: str) -> State:
        """Store a snapshot's present state. If that fails, the state has a gap, and its note says why."""
        try:
            snapshot = self._find(name)
            with self._contents.temporary() as temporary:
                with open_private(temporary, "xb") as file:
                    self._run(snapshot.save, snapshot.timeout, subprocess.DEVNULL, file)
                return State("snapshot", self._contents.add_file(temporary))
        except (PygentError, OSError) as error:
            return State("snapshot", gap="unsaved", note=explain(error))

    def restore(self, name: str, state: State) -> None:
        """Run a snapshot's restore command, or raise a `PygentError` that says why it failed."""
        snapshot = self._find(name)
        with (self._contents.folder / state.content).open("rb") as file:
            self._run(snapshot.restore, snapshot.timeout, file, subprocess.DEVNULL)

    def _find(self, name: str) -> SnapshotSettings:
        if name not in self._declared:
            raise PygentError("No [[snapshots]] entry has this name now. Declare it again, or run `pygent trust`.")
        return self._declared[name]

    def _run(self, command: str, timeout: float, stdin: IO[bytes] | int, stdout: IO[bytes] | int) -> None:
        check_scripts(command, self._settings)
        root: Path = self._settings.root
        env = command_environment(self._settings) | UNATTENDED
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                shell_argv(command),
                cwd=root,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=errors,
                start_new_session=True,
            )
            try:
                status = self._wait(process, command, time.monotonic() + timeout, stdout)
            finally:
                if process.poll() is None:
                    reaper.send([-process.pid], signal.SIGKILL)
                    process.wait()
            if status:
                errors.seek(max(errors.seek(0, os.SEEK_END) - _QUOTED, 0))
                said = " ".join(errors.read().decode(errors="replace").split())
                raise PygentError(f"`{command}` exited with {status}" + (f": {said}" if said else "."))

    def _wait(self, process: subprocess.Popen[bytes], command: str, deadline: float, stdout: IO[bytes] | int) -> int:
        while True:
            try:
                status: int | None = process.wait(_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                status = None
            if not isinstance(stdout, int) and os.fstat(stdout.fileno()).st_size > self._contents.max_total / 2:
                raise PygentError(f"`{command}` printed more than half of storage.undo_max_total_mb. Raise that.")
            if status is not None:
                return status
            if self.interrupt.is_set():
                raise PygentError(f"`{command}` was interrupted.")
            if time.monotonic() > deadline:
                raise PygentError(f"`{command}` took too long. Raise the snapshot's timeout.")
