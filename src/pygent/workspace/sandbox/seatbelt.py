"""The sandbox on macOS. Seatbelt has no mounts, so environment variables redirect the temp and cache folders."""

from pathlib import Path

from pygent.workspace.process import Launch
from pygent.workspace.sandbox.layout import CACHE_VARIABLES, Layout

# The last rule that matches wins.
_BASE = """\
(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|tty.*|fd/.*)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))"""
_LOOPBACK = """\
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name-prefix "com.apple.trustd") (global-name-prefix "com.apple.SystemConfiguration"))"""


class Seatbelt:
    """Wraps launches in `sandbox-exec`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def wrap(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        """The arguments and environment that run a launch in the sandbox."""
        layout = self._layout
        rules: list[tuple[Path, str]] = [
            *((path, "deny file-read* file-write*") for path in layout.hidden),
            *((path, "allow file-read*") for path in layout.needed if _is_below(path, layout.hidden)),
            *((path, "allow file-read* file-write*") for path in (*layout.writable, layout.private)),
            *((path, "deny file-write*") for path in layout.protected()),
        ]
        rules.sort(key=lambda rule: len(rule[0].parts))
        # Paths go in as parameters, so that no name can be read as part of the profile.
        lines = [f'({rule} (subpath (param "P{n}")))' for n, (_, rule) in enumerate(rules)]
        profile = "\n".join([_BASE, _NETWORK if layout.network else _LOOPBACK, *lines])
        parameters = [f"-DP{n}={path}" for n, (path, _) in enumerate(rules)]
        env = layout.environment(launch.env, layout.own("tmp")) | {name: layout.own(name) for name in CACHE_VARIABLES}
        return [*launch.wrapper, "/usr/bin/sandbox-exec", "-p", profile, *parameters, "--", *launch.argv], env

    def close(self) -> None:
        """Do nothing, since Seatbelt holds no resources."""


def _is_below(path: Path, folders: list[Path]) -> bool:
    return any(folder in path.parents for folder in folders)
