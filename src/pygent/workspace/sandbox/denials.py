"""Recognises in a command's output what the sandbox has denied it, and tells the model what to do about it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pygent.workspace.process import SandboxKind
from pygent.workspace.sandbox.git import history
from pygent.workspace.sandbox.mounts import Mount, MountTable

MAX_HINTS = 3
WAY_OUT = "If the task needs that, call shell with outside_sandbox=true, which asks the user."
WAY_OUT_OF_READING = "To do that, propose it to the user."

_WRITE = re.compile(r"(?i)read-only file ?system|\bEROFS\b")
_REFUSAL = re.compile(r"(?i)read-only file|permission denied|not permitted|resource busy|\bE(ROFS|ACCES|PERM|BUSY)\b")
_MISSING = re.compile(r"(?i)no such file|ENOENT|not found|cannot connect")
_NO_ROUTE = re.compile(
    r"(?i)network is unreachable|could not resolve host|failure in name resolution|\bE(NETUNREACH|AI_AGAIN)\b"
)
_NO_SERVER = re.compile(r"(?i)connection refused|ECONNREFUSED|(failed to|couldn't) connect to (localhost|127\.0\.0\.1)")
_NO_KEY = re.compile(r"gpg failed to sign|Couldn't load public key|could not read Username|denied \(publickey")
_NO_HISTORY = re.compile(r"fatal: (bad |unable to read|ambiguous argument|not a git repo|your current branch)")
_STATES = {
    "writable": "cannot be moved",
    "read-only": "is read-only",
    "hidden": "is hidden",
    "denied": "cannot be read",
}
_PATH = re.compile(r"[\w.~/@+-]*[\w~]")


def hints(output: str, kind: SandboxKind, mounts: MountTable, cwd: Path, *, failed: bool, has_proxy: bool) -> list[str]:
    """Return a note for the model if the output shows a denial. An ordinary failure gets none."""
    causes = list(dict.fromkeys(_path_causes(output, mounts, cwd, failed=failed)))[:MAX_HINTS]
    if kind == "read-only":
        if _WRITE.search(output):
            causes.append("nothing can be changed")
        if failed and (_NO_ROUTE.search(output) or re.search("(?i)not permitted|couldn't connect", output)):
            causes.append("there is no network")
        if _NO_HISTORY.search(output) and any(mount.reason == history.REASON for mount in mounts):
            causes.append(history.REASON)
    else:
        if _WRITE.search(output) and not causes:
            causes.append("only the project, /tmp and the package caches are writable")
        if failed and _NO_KEY.search(output):
            causes.append("the user's keys and logins are hidden")
        if has_proxy and _NO_ROUTE.search(output):
            causes.append("hosts can be reached only through the HTTP proxy in $HTTPS_PROXY, so not with ssh")
        if has_proxy and failed and _NO_SERVER.search(output):
            causes.append("localhost is its own, and a server of the user's needs its port in sandbox.host_ports")
    if not causes:
        return []
    where, way_out = ("a read-only sandbox", WAY_OUT_OF_READING) if kind == "read-only" else ("a sandbox", WAY_OUT)
    return [f"[This ran in {where}, where {'; '.join(causes)}. {way_out}]"]


def _path_causes(output: str, mounts: MountTable, cwd: Path, *, failed: bool) -> Iterator[str]:
    for line in output.splitlines()[-100:]:
        is_refusal = bool(_REFUSAL.search(line))
        if not (is_refusal or (failed and _MISSING.search(line))):
            continue
        for name in _PATH.findall(line[:500].partition(" ")[2]):  # The first word is the program's name.
            path = Path(os.path.realpath(cwd / os.path.expanduser(name)))
            mount = mounts.at(path)
            if is_refusal and mount.reason and (mount.access != "writable" or mount.path == path):
                yield f"{name} {_STATES[mount.access]} ({mount.reason})"
            elif "/" in name and _is_out_of_sight(path, mount):
                yield f"the user's own {name} is hidden"


def _is_out_of_sight(path: Path, mount: Mount) -> bool:
    if mount.source:
        return os.path.exists(path) and not os.path.exists(mount.source / path.relative_to(mount.path))
    return mount.access == "hidden" and os.path.exists(path)
