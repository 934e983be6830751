"""The sandbox on Linux.

bubblewrap gives each command its own mount and PID namespaces. It cannot join an existing network namespace, so an idle
process holds one for the session, and `nsenter` starts each bubblewrap inside it.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pygent.errors import ToolError
from pygent.workspace.process import Launch, SandboxKind
from pygent.workspace.sandbox.layout import Layout
from pygent.workspace.sandbox.mounts import Mount, MountTable, NoSandboxError, is_under
from pygent.workspace.sandbox.network.namespace import Namespace
from pygent.workspace.sandbox.remedies import with_remedy
from pygent.workspace.sandbox.seccomp import no_sockets_filter

# Root keeps the capabilities that another user's checkout needs, but cannot unmount anything.
_ROOT_KEEPS = ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN", "CAP_NET_BIND_SERVICE")
_CAP_SYS_ADMIN = 1 << 21
_DEVICES = ("--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys")
# PID 1 in the sandbox. When it exits, all other processes are killed. bubblewrap's own would exit a moment too late.
_INIT = (
    '[ -t 0 ] && set -- setsid --ctty --wait "$@"; '  # So that Ctrl+C reaches the program, and not bubblewrap.
    '"$@"; status=$?; set -- /proc/[0-9]*; [ $status -lt 128 ] && '
    "[ $# -gt 1 ] && "
    'echo "[Processes that it left running were stopped. To keep one, set background.]" >&2; exit $status'
)


class Bubblewrap:
    """Wraps launches in bubblewrap."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._bwrap = layout.require_program("bwrap", "bubblewrap")
        self._user = [] if _is_full_root() else ["--unshare-user"]
        self._namespace: Namespace | None = None
        self._enter: list[str] = []

    def network(self) -> Namespace:
        """The network that commands share. If its holder has died, later commands get a new one."""
        if not (self._namespace and self._namespace.is_alive):
            self.close()
            nsenter = self._layout.require_program("nsenter", "util-linux")
            unshare = [self._bwrap, *self._user, "--unshare-net", "--ro-bind", "/", "/"]
            try:
                self._namespace = Namespace(unshare, self._layout.settings.sandbox.host_ports)
            except ChildProcessError as error:
                raise NoSandboxError(self.explain(str(error))) from None
            user = ["--user", "--preserve-credentials"] if self._user else []
            self._enter = [nsenter, "--target", str(self._namespace.pid), *user, "--net"]
        return self._namespace

    def wrap(self, launch: Launch, kind: SandboxKind, mounts: MountTable, files: ExitStack, *, alone: bool) -> Launch:
        """Return the launch that runs another in the sandbox.

        Args:
            launch: What to run.
            kind: Which sandbox. Unless it has the whole network, a writable one joins `network`.
            mounts: What it sees.
            files: Receives what must be closed once the program has started.
            alone: Whether no other command runs that could change the project meanwhile.
        """
        descriptors: list[int] = []

        def passed(path: Path, flags: int) -> int:
            descriptors.append(os.open(path, flags))
            files.callback(os.close, descriptors[-1])
            return descriptors[-1]

        argv = [*launch.wrapper, self._bwrap, *self._user, "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.geteuid() == 0:
            argv += [word for capability in _ROOT_KEEPS for word in ("--cap-add", capability)]
        if kind == "read-only":
            argv += ["--unshare-net", "--seccomp", str(passed(self._filter, os.O_RDONLY))]
        elif not self._layout.settings.sandbox.network:
            self.network()
            argv = [*self._enter, *argv]
        for mount in mounts:
            words = _mount_arguments(mount)
            is_bind = words[0] in ("--bind", "--ro-bind") and words[1] == words[2]
            is_from_project = is_bind and is_under(mount.path.parent, self._layout.folders)
            if is_from_project and launch.wrapper:  # The wrapper's copy of the project may lack it.
                words[0] += "-try"
            elif is_from_project and not alone and self._binds_descriptors:
                # Another command could swap the path for a symlink just before it is mounted, and so reach any folder.
                descriptor = passed(mount.path, os.O_PATH)
                if os.readlink(f"/proc/self/fd/{descriptor}") != str(mount.path):
                    raise ToolError(f"The command did not run, since another one has just moved {mount.path}.")
                words = [f"{words[0]}-fd", str(descriptor), words[2]]
            argv += [*words, *(_DEVICES if mount.path == mount.path.parent else ())]
        argv += _seal(mounts, kind)
        argv += ["--chdir", str(launch.cwd), "--as-pid-1", "--", "/bin/sh", "-c", _INIT, "sandbox", *launch.argv]
        return replace(launch, argv=argv, wrapper=(), descriptors=descriptors)

    def explain(self, error: str) -> str:
        """Add the fix to what bubblewrap printed when it failed."""
        return with_remedy(error, self._bwrap)

    def close(self) -> None:
        """Release the network namespace."""
        if self._namespace:
            self._namespace.close()
            self._namespace = None

    @cached_property
    def _filter(self) -> Path:
        return self._layout.private_file(no_sockets_filter())

    @cached_property
    def _binds_descriptors(self) -> bool:
        return b"--bind-fd" in subprocess.run([self._bwrap, "--help"], capture_output=True).stdout


def _mount_arguments(mount: Mount) -> list[str]:
    path = str(mount.path)
    if mount.access == "symlink":
        return ["--symlink", str(mount.source), path]
    if mount.access in ("writable", "read-only"):
        return ["--bind" if mount.access == "writable" else "--ro-bind", str(mount.source or path), path]
    if os.path.isdir(path):
        return ["--tmpfs", path] if mount.access == "hidden" else ["--perms", "0", "--tmpfs", path]
    return ["--dev-bind" if mount.access == "hidden" else "--ro-bind", os.devnull, path]  # Only the first opens.


def _seal(mounts: MountTable, kind: SandboxKind) -> Iterator[str]:
    """Make empty folders read-only, where a write that vanishes would look like a success."""
    for mount in mounts:
        is_sealed = mount.access == "denied" or (mount.access == "hidden" and kind == "read-only")
        if is_sealed and os.path.isdir(mount.path):
            yield from ("--remount-ro", str(mount.path))


def _is_full_root() -> bool:
    """Whether namespaces can be created without a user namespace, in which root cannot read other users' files."""
    status = dict(line.partition(":")[::2] for line in Path("/proc/self/status").read_text().splitlines())
    return bool(int(status.get("CapEff", "0"), 16) & _CAP_SYS_ADMIN)
