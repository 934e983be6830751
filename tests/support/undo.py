"""Ways to look at a project and its undo history."""

import os
import stat

from pygent import Settings
from pygent.events import Notice
from pygent.testing import call
from pygent.workspace.undo.history import History


def tree(root):
    """The mode, and the bytes or target, of everything but git's and pygent's own."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - {".git", ".pygent"}
        for path in (os.path.join(folder, leaf) for leaf in folders + files):
            mode, name = os.lstat(path).st_mode, os.path.relpath(path, root)
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[name] = mode, file.read()
            else:
                found[name] = mode, os.readlink(path) if stat.S_ISLNK(mode) else None
    return found


def history(project, **storage):
    return History(Settings.load(project.root, storage=storage))


def sh(command):
    return call("shell", command=command)


def notices(run):
    return "\n".join(event.text for event in run.events if isinstance(event, Notice))
