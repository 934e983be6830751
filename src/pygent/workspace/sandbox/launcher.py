"""Puts a sandbox together for each command, from a view of the files, a backend and a monitor."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from weakref import WeakSet

from pygent.config.folders import draft_folder, is_too_broad
from pygent.config.settings import Settings
from pygent.workspace.process import Launch, SandboxKind
from pygent.workspace.sandbox.bubblewrap import Bubblewrap
from pygent.workspace.sandbox.call import SandboxedCall
from pygent.workspace.sandbox.finder import PathRule
from pygent.workspace.sandbox.git.repositories import Repositories
from pygent.workspace.sandbox.layout import Layout
from pygent.workspace.sandbox.monitor import SandboxMonitor
from pygent.workspace.sandbox.mounts import MountTable, NoSandboxError, real
from pygent.workspace.sandbox.read_only import ReadOnlyView
from pygent.workspace.sandbox.seatbelt import Seatbelt
from pygent.workspace.sandbox.writable import WritableView

TRIAL_SECONDS = 20


class Launcher:
    """Confines one session's commands. It takes the arguments of `Sandbox`, and its methods block.

    Attributes:
        repositories: The project's repositories.
    """

    def __init__(
        self, settings: Settings, folders: Sequence[Path], rules: Sequence[PathRule], may_read: Callable[[str], bool]
    ) -> None:
        if is_too_broad(settings.root):
            raise NoSandboxError(f"{settings.root} is not a project. Start pygent in a project's folder")
        is_mac = sys.platform == "darwin"
        with ExitStack() as stack:
            # macOS's own temp folder has so long a path that a Unix socket in it could have no name.
            private = tempfile.TemporaryDirectory("", "pygent-sandbox-", "/tmp" if is_mac else None, True)
            self._layout = Layout(settings, folders, real(stack.enter_context(private)))
            self._backend = Seatbelt(self._layout) if is_mac else Bubblewrap(self._layout)
            stack.callback(self._backend.close)
            self._cleanup = stack.pop_all()
        self.repositories = Repositories(self._layout.folders, self._layout.find_program("git"))
        self._cleanup.callback(self.repositories.close)
        self._is_draft = draft_folder(settings.root) is not None
        self._rules = rules
        self._may_read = may_read
        self._writers: WeakSet[SandboxMonitor] = WeakSet()  # Weak, since a launch may never be started.
        self._lock = threading.RLock()

    def try_out(self, kind: SandboxKind) -> None:
        """Run a trial command, and raise a `NoSandboxError` if it fails."""
        view = self._writable if kind == "writable" else self._read_only
        launch = Launch([shutil.which("true", path=os.defpath) or "true"], self._layout.settings.root, {})
        with self._lock, ExitStack() as files:
            launch = self._backend.wrap(launch, kind, MountTable(view.lasting), files, alone=True)
            trial = subprocess.run(
                launch.argv,
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                pass_fds=launch.descriptors,
                timeout=TRIAL_SECONDS,
            )
        if trial.returncode:
            raise NoSandboxError(self._backend.explain(trial.stderr.decode(errors="replace").strip()))

    def confine(self, launch: Launch, call: SandboxedCall) -> Launch:
        """Wrap a launch to run inside a sandbox."""
        monitor = SandboxMonitor(call, self._settle, is_draft=self._is_draft)
        with self._lock:
            alone = not self._writers
            if call.kind == "read-only":
                monitor.mounts = self._read_only.mounts(call)
                env = self._read_only.environment(launch.env)
            else:
                # A wrapper puts other files in the project's place, so the mirrors would be of the wrong repository.
                monitor.mounts = self._writable.mounts(call, monitor.notes, with_git=not launch.wrapper)
                env = self._writable.environment(launch.env, call)
                if not self._layout.settings.sandbox.network:
                    env = monitor.open_proxy(self._backend.network(), env)
                self._writers.add(monitor)
            launch = replace(launch, env=env, monitor=monitor)
            return self._backend.wrap(launch, call.kind, monitor.mounts, monitor.files, alone=alone)

    def confine_server(self, launch: Launch) -> Launch:
        """Wrap a language server's launch. It sees what commands see, but cannot change the project or reach a host."""
        with self._lock, ExitStack() as files:
            mounts = self._writable.mounts_for_server(Path(launch.argv[0]))
            env = self._writable.environment(launch.env, SandboxedCall())
            env["CARGO_TARGET_DIR"] = f"{env['TMPDIR']}/rust-analyzer"
            return self._backend.wrap(replace(launch, env=env), "writable", mounts, files, alone=True)

    def close(self) -> None:
        """Keep what is left of the changes to git, and remove all that was set up."""
        with self._lock:
            self._writers.clear()
            self._cleanup.close()

    @cached_property
    def _writable(self) -> WritableView:
        view = WritableView(self._layout, self.repositories, self._rules)
        self._cleanup.callback(view.close)
        return view

    @cached_property
    def _read_only(self) -> ReadOnlyView:
        return ReadOnlyView(self._layout, self.repositories, self._rules, self._may_read)

    def _settle(self, monitor: SandboxMonitor) -> None:
        with self._lock:
            if monitor in self._writers:
                self._writers.remove(monitor)
                self._writable.settle(monitor.notes, is_idle=not self._writers)
