"""Mount namespaces on Linux, which let a copy appear at the project's path for one process and its children.

As a script, `mounts.py MOUNTS PROGRAM...` runs a program with these mounts. It imports nothing of pygent's, so that it
starts quickly.
"""

import ctypes
import json
import os
import sys
from collections.abc import Iterable, Sequence

Mount = tuple[str, ...]  # ("bind" or "read-only", source, target), or ("overlay", lower, target, upper, work).

_NEW_MOUNT_NAMESPACE = 0x20000
_NEW_USER_NAMESPACE = 0x10000000
_READ_ONLY = 1
_REMOUNT = 0x20
_BIND = 0x1000
_RECURSIVE = 0x4000
_SLAVE = 0x80000
_CAPABILITIES_VERSION = 0x20080522


def wrapper(mounts: Sequence[Mount]) -> list[str]:
    """Return the prefix that runs a program with these mounts."""
    return [sys.executable, "-I", "-S", __file__, json.dumps(mounts)]


def enter_namespace() -> None:
    """Give this process mounts of its own. It must have no other thread yet."""
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", _NEW_MOUNT_NAMESPACE)
    except PermissionError:
        _call("unshare", _NEW_MOUNT_NAMESPACE | _NEW_USER_NAMESPACE)
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            with open(f"/proc/self/{name}", "w", encoding="ascii") as file:
                file.write(text)
    _mount("none", "/", _RECURSIVE | _SLAVE)


def drop_capabilities() -> None:
    """Give up the rights that a new user namespace gave to this thread, which include writing to read-only files."""
    if os.geteuid():
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)())


def mount(mounts: Iterable[Sequence[str]]) -> None:
    """Make the mounts in order, and move into the new view of the current folder."""
    folder = os.getcwd()
    for kind, source, target, *layers in mounts:
        if kind == "overlay":
            _overlay(source, target, *layers)
        else:
            _mount(source, target, _BIND | _RECURSIVE)
        if kind == "read-only":  # A remount must repeat these flags, which statvfs numbers as mount does.
            locked = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            _mount("none", target, _BIND | _REMOUNT | _READ_ONLY | locked)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    os.chdir(folder)


def _overlay(lower: str, target: str, upper: str, work: str) -> None:
    # By descriptor, since a comma or a colon in a path would be read as a separator.
    layers = {"lowerdir": lower, "upperdir": upper, "workdir": work}
    descriptors = {name: os.open(path, os.O_RDONLY | os.O_DIRECTORY) for name, path in layers.items()}
    try:
        options = [f"{name}=/proc/self/fd/{descriptor}" for name, descriptor in descriptors.items()]
        _mount("overlay", target, 0, b"overlay", ",".join([*options, "userxattr"]).encode())
    finally:
        for descriptor in descriptors.values():
            os.close(descriptor)


def _mount(source: str, target: str, flags: int, kind: bytes | None = None, options: bytes | None = None) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options, about=target)


def _call(name: str, *arguments: object, about: str = "") -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), f"{name} {about}".strip())


if __name__ == "__main__":
    try:
        enter_namespace()
        mount(json.loads(sys.argv[1]))
        if sys.argv[2:]:
            os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
