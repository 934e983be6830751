"""The writable sandbox of `auto` mode, and the read-only one: bubblewrap on Linux, Seatbelt on macOS."""

import subprocess
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pygent.config.settings import Settings
from pygent.errors import ToolError, explain
from pygent.workspace.process import Launch, SandboxKind
from pygent.workspace.sandbox.call import SandboxedCall
from pygent.workspace.sandbox.finder import PathRule
from pygent.workspace.sandbox.mounts import NoSandboxError

if TYPE_CHECKING:
    from pygent.workspace.sandbox.launcher import Launcher


def sandbox_obstacle(settings: Settings) -> str:
    """Why commands cannot be sandboxed here, or an empty string if they can. It runs a trial command."""
    sandbox = Sandbox(settings, [settings.root])
    try:
        return sandbox.start()
    finally:
        sandbox.close()


class Sandbox:
    """One session's sandboxes. Nothing is loaded or set up until a command needs it.

    Args:
        settings: The agent's settings.
        folders: The project, and the folders that count as part of it.
        rules: The rules that hide paths, or make them read-only.
        may_read: Whether the read-only sandbox may show a file, by its absolute path.
    """

    def __init__(
        self,
        settings: Settings,
        folders: Sequence[Path],
        rules: Sequence[PathRule] = (),
        may_read: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self._arguments = (settings, folders, rules, may_read)
        self._launcher: Launcher | None = None
        self._obstacles: dict[SandboxKind, str] = {}
        self._lock = threading.RLock()

    def start(self, kind: SandboxKind = "writable") -> str:
        """Set up a sandbox, once. Returns why that failed, or an empty string."""
        from pygent.workspace.sandbox.launcher import Launcher

        with self._lock:
            if kind not in self._obstacles:
                try:
                    self._launcher = self._launcher or Launcher(*self._arguments)
                    self._launcher.try_out(kind)
                    self._obstacles[kind] = ""
                except (NoSandboxError, OSError, subprocess.TimeoutExpired) as error:
                    self._obstacles[kind] = f"there is no sandbox: {explain(error).rstrip('.')}"
            return self._obstacles[kind]

    def is_working(self, kind: SandboxKind) -> bool:
        """Whether a sandbox has been started, with success."""
        return self._obstacles.get(kind) == ""

    def confine(self, launch: Launch, call: SandboxedCall | None = None) -> Launch:
        """Wrap a launch to run inside a sandbox. This fails rather than return an unsandboxed one."""
        call = call or SandboxedCall()
        if (obstacle := self.start(call.kind)) or not self._launcher:
            raise ToolError(f"The command did not run, since {obstacle}.")
        return self._launcher.confine(launch, call)

    def confine_server(self, launch: Launch) -> Launch:
        """Wrap a language server's launch, if there is a sandbox. If there is none, commands ask for approval."""
        return launch if self.start() or not self._launcher else self._launcher.confine_server(launch)

    def refresh(self) -> None:
        """Look for repositories again before the next command, since the user may have made one."""
        if self._launcher:
            self._launcher.repositories.forget()

    def close(self) -> None:
        """Remove the network namespace and the temp folder."""
        with self._lock:
            if self._launcher:
                self._launcher.close()
            self._launcher = None
            self._obstacles.clear()
