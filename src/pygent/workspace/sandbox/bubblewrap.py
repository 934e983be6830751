"""The sandbox on Linux.

bubblewrap gives each command its own mount and PID namespaces. It cannot join an existing network namespace, so an idle
process holds one for the session, and `nsenter` starts each bubblewrap inside it.
"""

import os
import subprocess
from pathlib import Path

from pygent.workspace.process import Launch
from pygent.workspace.sandbox.layout import Layout, NoSandboxError

Mount = tuple[Path, list[str]]

_TEMP = ("/tmp", "/var/tmp")
# Root keeps the capabilities that another user's checkout needs, but cannot unmount anything.
_ROOT_KEEPS = ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN", "CAP_NET_BIND_SERVICE")
_CAP_SYS_ADMIN = 1 << 21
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
        self._bwrap = layout.program("bwrap", "Install the bubblewrap package")
        self._user = [] if _is_full_root() else ["--unshare-user"]
        self._holder: subprocess.Popen[bytes] | None = None
        self._enter: list[str] = []
        self._mounts = self._lasting_mounts()

    def wrap(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        """The arguments and environment that run a launch in the sandbox."""
        if not self._layout.network and (not self._holder or self._holder.poll() is not None):
            self._hold_network()
        mounts = [*self._mounts, *(_bind(path, path, "--ro-bind") for path in self._layout.protected())]
        mounts.sort(key=lambda mount: len(mount[0].parts))  # So the rule for the nearest folder wins.
        argv = [*self._enter, *launch.wrapper, self._bwrap, *self._user]
        argv += ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.geteuid() == 0:
            argv += [word for capability in _ROOT_KEEPS for word in ("--cap-add", capability)]
        argv += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]
        argv += [word for _, words in mounts for word in words]
        argv += ["--chdir", str(launch.cwd), "--as-pid-1", "--", "/bin/sh", "-c", _INIT, "sandbox", *launch.argv]
        return argv, self._layout.environment(launch.env, "/tmp")

    def close(self) -> None:
        """Release the network namespace."""
        if self._holder:
            self._holder.communicate()
            self._holder = None

    def _hold_network(self) -> None:
        self.close()
        nsenter = self._layout.program("nsenter", "Install the util-linux package")
        # It waits on a pipe from pygent, so it ends when pygent ends, for any reason.
        argv = [self._bwrap, *self._user, "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read _"]
        pipe = subprocess.PIPE
        self._holder = subprocess.Popen(
            argv, cwd="/", env={}, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        assert self._holder.stdout
        if not (pid := self._holder.stdout.readline().strip()).isdigit():
            said = self._holder.communicate()[1].decode(errors="replace").strip().rstrip(".")
            self._holder = None
            raise NoSandboxError(f"{said or 'bwrap failed'}. This system must allow user namespaces")
        user = ["--user", "--preserve-credentials"] if self._user else []
        self._enter = [nsenter, "--target", pid.decode(), *user, "--net"]

    def _lasting_mounts(self) -> list[Mount]:
        layout = self._layout
        replaced = [Path(name).resolve() for name in _TEMP if os.path.isdir(name)] + layout.caches
        hidden = [*layout.hidden, *(Path(name).resolve() for name in ("/run", "/var/run") if os.path.isdir(name))]
        covered = [*replaced, *hidden]
        mounts = [_bind(layout.own(str(n)), path) for n, path in enumerate(replaced)]
        for path in layout.needed:
            lost = path not in covered and any(path.is_relative_to(folder) for folder in covered)
            if lost and not layout.is_writable(path):
                mounts.append(_bind(path, path, "--ro-bind"))
        for path in dict.fromkeys(hidden):
            mounts.append((path, ["--tmpfs", str(path)]) if path.is_dir() else _bind(os.devnull, path, "--dev-bind"))
        return mounts + [_bind(path, path) for path in layout.writable]


def _bind(source: Path | str, path: Path, option: str = "--bind") -> Mount:
    return path, [option, str(source), str(path)]


def _is_full_root() -> bool:
    """Whether namespaces can be created without a user namespace, in which root cannot read other users' files."""
    status = dict(line.partition(":")[::2] for line in Path("/proc/self/status").read_text().splitlines())
    return bool(int(status.get("CapEff", "0"), 16) & _CAP_SYS_ADMIN)
