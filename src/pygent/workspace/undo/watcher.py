"""Asks Linux which paths changed (inotify), so that a scan of a large project need not look at the others.

The kernel queues an event before the write that causes it returns. So once a command has ended, one read has them all.
"""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# Network and FUSE file systems give no event for a change that is made from the other side.
_LOCAL = ("ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "tmpfs", "overlay")


class Watcher:
    """Watches folders. Where it cannot be sure, it says so, and the caller scans everything."""

    def __init__(self) -> None:
        from inotify_simple import INotify, flags, masks

        self._flags = flags
        self._mask = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE | masks.MOVE
        self._mask |= flags.ONLYDIR | flags.DONT_FOLLOW
        # Leave half of the user's watches to their editor and development servers.
        self._limit = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
        self._folders: dict[int, str] = {}
        self._inotify = INotify()

    @property
    def is_open(self) -> bool:
        """False once it is closed, which it also does when it cannot watch one more folder."""
        return not self._inotify.closed

    def add(self, folder: str, path: str) -> None:
        """Watch a folder. Call it before listing the folder, and again after it was renamed."""
        if not self.is_open:
            return
        try:
            self._folders[self._inotify.add_watch(path, self._mask)] = folder
        except (FileNotFoundError, NotADirectoryError):
            return  # Its parent has an event for that.
        except OSError:
            self.close()
        if len(self._folders) > self._limit:
            self.close()

    def changed(self) -> dict[str, set[str]] | None:
        """Return the leaves that changed in each folder since the last call, or None if some may be missing."""
        if not self.is_open:
            return None
        leaves: dict[str, set[str]] = {}
        is_complete = True
        for event in self._inotify.read(timeout=0):
            if event.mask & (self._flags.Q_OVERFLOW | self._flags.UNMOUNT):
                is_complete = False
            elif event.mask & self._flags.IGNORED:
                self._folders.pop(event.wd, None)
            elif event.name and event.wd in self._folders:
                leaves.setdefault(self._folders[event.wd], set()).add(event.name)
        return leaves if is_complete else None

    def close(self) -> None:
        """Release the watches."""
        self._inotify.close()


def start_watcher(folders: Sequence[Path]) -> Watcher | None:
    """Return a watcher, or None if this system would not report every change in these folders."""
    with suppress(OSError, ValueError, ImportError):
        if sys.platform == "linux" and all(kind in _LOCAL for kind in _file_systems(folders)):
            return Watcher()
    return None


def _file_systems(folders: Sequence[Path]) -> set[str]:
    """The types of the file systems that hold these folders, or that are mounted inside them."""
    mounts = {}
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, point, kind = line.split(b" ")[:3]
        point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), point)
        mounts[Path(os.fsdecode(point))] = kind.decode()
    inside = {kind for point, kind in mounts.items() if any(point.is_relative_to(folder) for folder in folders)}
    around = {next((mounts[path] for path in (folder, *folder.parents) if path in mounts), "") for folder in folders}
    return inside | around
