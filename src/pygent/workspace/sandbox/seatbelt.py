"""The sandbox on macOS. Seatbelt cannot mount, so environment variables lead to what Linux has mounted."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from pygent.workspace.process import Launch, SandboxKind
from pygent.workspace.sandbox.layout import Layout
from pygent.workspace.sandbox.mounts import Mount, MountTable, is_under, real

_DARWIN_USER_TEMP_DIR = 65537  # For confstr. `mktemp` and `xcrun` use this folder, whatever TMPDIR says.

# The last rule that matches wins.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read mach-host* ipc-posix-sem ipc-posix-shm pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.PowerManagement.control"))"""
_DEVICES = """\
(allow file-read* (literal "/") (literal "/dev") (regex #"^/dev/u?random$"))
(allow file-read* file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|tty.*|fd/.*)$"))"""
# Java binds its loopback servers as dual-stack addresses, which "localhost" does not match.
_WRITABLE = """\
(allow user-preference-read system-socket)
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.FSEvents") (global-name "com.apple.networkd") (global-name "com.apple.ocspd")
  (global-name-prefix "com.apple.trustd") (global-name-prefix "com.apple.SystemConfiguration"))
(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_WHOLE_NETWORK = """\
(allow network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"""
_RULES = {
    "writable": ("(allow file-read* file-write* {})",),
    "read-only": ("(allow file-read* {})", "(deny file-write* {})"),
    "hidden": ("(deny file-read-data file-read-xattr file-write* {})",),
    "denied": ("(deny file-read-data file-read-xattr file-write* {})",),
}
_SOCKETS = (
    "(allow network-bind network-inbound (local unix-socket {}))",
    "(allow network-outbound (remote unix-socket {}))",
)


class Seatbelt:
    """Wraps launches in `sandbox-exec`. Its methods are those of `Bubblewrap`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def network(self) -> None:
        """Return nothing, since commands share the machine's own loopback."""

    def wrap(self, launch: Launch, kind: SandboxKind, mounts: MountTable, files: ExitStack, *, alone: bool) -> Launch:
        """Return the launch that runs another in the sandbox."""
        paths: list[Path] = []

        def parameter(path: Path) -> str:
            """Paths go in as parameters, so that no name can be read as part of the profile."""
            paths.append(path)
            return f'(param "P{len(paths)}")'

        lines = [_BASE]
        if kind == "writable":
            lines += [_WRITABLE, _WHOLE_NETWORK] if self._layout.settings.sandbox.network else [_WRITABLE]
        for mount in sorted(self._in_place(mounts, kind), key=lambda mount: len(mount.path.parts)):
            name = parameter(mount.path)
            rules = _RULES[mount.access]
            if kind == mount.access == "writable" and is_under(mount.path, [self._layout.private]):
                rules = (*rules, *_SOCKETS)
            lines += [rule.format(f"(subpath {name})") for rule in rules]
            if mount.access == "writable":  # As a mount point, it cannot be renamed.
                lines.append(f"(deny file-write-unlink (literal {name}))")
        options = [f"-DP{number}={path}" for number, path in enumerate(paths, 1)]
        sandbox_exec = ["/usr/bin/sandbox-exec", "-p", "\n".join([*lines, _DEVICES]), *options, "--"]
        return replace(launch, argv=[*launch.wrapper, *sandbox_exec, *launch.argv], wrapper=())

    def explain(self, error: str) -> str:
        """Return what `sandbox-exec` printed when it failed."""
        return error or "sandbox-exec failed"

    def close(self) -> None:
        """Do nothing, since Seatbelt holds no resources."""

    def _in_place(self, mounts: MountTable, kind: SandboxKind) -> Iterator[Mount]:
        """Yield the access to each real path. What Linux would mount elsewhere is opened where it is."""
        for mount in mounts:
            if not mount.source:
                yield mount
            elif mount.access != "symlink":
                yield Mount(mount.source, mount.access)
                if mount.source.is_relative_to(self._layout.private) and mount.access == "read-only":
                    yield Mount(mount.path, "hidden")
        if kind == "writable":
            yield Mount(real("/tmp"), "writable")
            with suppress(OSError, ValueError):
                if folder := os.confstr(_DARWIN_USER_TEMP_DIR):
                    yield Mount(real(folder), "writable")
