"""The sandbox of `auto` mode: bubblewrap on Linux, Seatbelt on macOS."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pygent.config.folders import is_too_broad
from pygent.config.settings import Settings
from pygent.errors import ToolError, explain
from pygent.workspace.process import Launch, Monitor
from pygent.workspace.sandbox.bubblewrap import Bubblewrap
from pygent.workspace.sandbox.layout import Layout, NoSandboxError
from pygent.workspace.sandbox.seatbelt import Seatbelt


def sandbox_obstacle(settings: Settings) -> str:
    """Why commands cannot be sandboxed here, or an empty string if they can. It runs a trial command."""
    sandbox = Sandbox(settings, [settings.root])
    try:
        return sandbox.start()
    finally:
        sandbox.close()


class Sandbox:
    """One session's sandbox. Its commands share a temp folder, caches and a loopback network."""

    def __init__(self, settings: Settings, folders: Sequence[Path]) -> None:
        self._settings = settings
        self._folders = folders
        self._backend: Bubblewrap | Seatbelt | None = None
        self._private: tempfile.TemporaryDirectory[str] | None = None
        self._obstacle: str | None = None
        self._lock = threading.RLock()

    def start(self) -> str:
        """Set up the sandbox, once. Returns why that failed, or an empty string."""
        with self._lock:
            if self._obstacle is None:
                try:
                    self._set_up()
                    self._obstacle = ""
                except (NoSandboxError, OSError, subprocess.TimeoutExpired) as error:
                    self.close()
                    self._obstacle = f"there is no sandbox: {explain(error).rstrip('.')}"
            return self._obstacle

    def confine(self, launch: Launch) -> Launch:
        """Wrap a launch to run inside the sandbox. This fails rather than return an unsandboxed one."""
        if (obstacle := self.start()) or not self._backend:
            raise ToolError(f"The command did not run, since {obstacle}.")
        argv, env = self._backend.wrap(launch)
        return replace(launch, argv=argv, env=env, wrapper=(), monitor=Monitor("writable"))

    def close(self) -> None:
        """Remove the network namespace, the temp folder and the caches."""
        with self._lock:
            if self._backend:
                self._backend.close()
            if self._private:
                self._private.cleanup()
            self._backend = self._private = self._obstacle = None

    def _set_up(self) -> None:
        root = self._settings.root
        if is_too_broad(root):
            raise NoSandboxError(f"{root} is not a project. Start pygent in a project's folder")
        self._private = tempfile.TemporaryDirectory(prefix="pygent-sandbox-", ignore_cleanup_errors=True)
        layout = Layout(self._settings, self._folders, Path(self._private.name).resolve())
        self._backend = Seatbelt(layout) if sys.platform == "darwin" else Bubblewrap(layout)
        argv, env = self._backend.wrap(Launch([shutil.which("true", path=os.defpath) or "true"], root, {}))
        trial = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False)
        if trial.returncode:
            raise NoSandboxError(trial.stderr.decode(errors="replace").strip() or f"{argv[0]} failed")
