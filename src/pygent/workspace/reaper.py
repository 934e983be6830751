"""Finds and kills every process that commands started, even if pygent itself was killed.

A process belongs to a command if it is in the command's process group, has the command's marker in its environment, or
descends from such a process. This file also runs as a script, so it imports only the standard library.
"""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

# The name differs for each run, so that a pygent inside a command keeps the outer one's marker.
MARK = f"_PYGENT_{os.urandom(6).hex().upper()}"
# A waiting shell uses almost no memory. Its stdin closes when pygent ends, for any reason.
_WAIT = 'while read -r line; do groups=$line; done; exec "$@" $groups'

_groups: set[int] = set()


class _Process(NamedTuple):
    pid: int
    parent: int
    group: int
    state: bytes
    variables: bytes


def watch(group: int) -> None:
    """Make sure that a process group does not outlive pygent."""
    _groups.add(group)
    _tell_watcher()


def release(group: int) -> None:
    """Stop watching a group that has ended, since its id may be reused."""
    _groups.discard(group)
    _tell_watcher()


def family(groups: Collection[int], mark: str) -> set[int]:
    """The processes in these groups or with `mark` in their environment, and their descendants."""
    table = list(_processes())
    found = {each.pid for each in table if each.group in groups or mark.encode() in each.variables}
    while children := {each.pid for each in table if each.parent in found} - found:
        found |= children
    return found


def runs(group: int) -> bool:
    """Whether any process of a group is still running. Signal 0 cannot tell, since it also reaches zombies."""
    return any(each.group == group and not each.state.startswith(b"Z") for each in _processes())


def send(pids: Iterable[int], number: int) -> bool:
    """Signal processes, or groups by their negated id. Returns whether any of them existed."""
    reached = False
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached = True
    return reached


def _sweep(groups: Collection[int], mark: str) -> None:
    send([*family(groups, mark), *(-group for group in groups)], signal.SIGKILL)


def _processes() -> Iterator[_Process]:
    if not os.path.exists("/proc/self/stat"):
        with suppress(OSError):
            listed = subprocess.run(["/bin/ps", "-axEww", "-o", "pid=,ppid=,pgid=,stat=,command="], capture_output=True)
            for line in listed.stdout.splitlines():
                with suppress(ValueError):
                    pid, parent, group, state, rest = line.split(None, 4)
                    yield _Process(int(pid), int(parent), int(group), state, rest)
        return
    for name in filter(str.isdigit, os.listdir("/proc")):
        if fields := _read(f"/proc/{name}/stat").rpartition(b")")[2].split():
            yield _Process(int(name), int(fields[1]), int(fields[2]), fields[0], _read(f"/proc/{name}/environ"))


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read()
    return b""


def _tell_watcher() -> None:
    with suppress(OSError):
        os.write(_watcher(), f"{' '.join(map(str, tuple(_groups)))}\n".encode())


@cache
def _watcher() -> int:
    """Start the process that cleans up after a pygent that was killed, and return the pipe to it."""
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    argv = ["/bin/sh", "-c", _WAIT, "pygent-reaper", sys.executable, "-I", "-S", __file__, f"{MARK}="]
    null = subprocess.DEVNULL
    watcher = subprocess.Popen(argv, stdin=source, stdout=null, stderr=null, cwd="/", env={}, start_new_session=True)
    os.close(source)

    @atexit.register
    def finish() -> None:
        _sweep(_groups, f"{MARK}=")
        watcher.kill()
        watcher.wait()

    return sink


if __name__ == "__main__":
    _sweep([int(group) for group in sys.argv[2:]], sys.argv[1])
