"""Ways to look at a project and its undo history."""

import os
import stat
import subprocess

from pygent import Settings
from pygent.events import Notice
from pygent.testing import call
from pygent.workspace.undo.history import History
from tests.support.project import require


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


def by_hand(project, line, *, check=True):
    """Run a shell line as the user, and return its output."""
    done = subprocess.run(["bash", "-c", line], cwd=project.root, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def init_repository(project):
    require("git")
    config = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    project.write(project.home / ".gitconfig", config + '[protocol "file"]\nallow = always\n[core]\neditor = true\n')
    project.git("init", "-q")


def git_state(project, folder="."):
    """All of a repository that undo covers, as git itself reports it."""
    line = f"""cd {folder}; export GIT_OPTIONAL_LOCKS=0
        git symbolic-ref HEAD; git rev-parse -q --verify HEAD; git ls-files --stage -v
        git status -- ':!.pygent' | grep -Ev '^(HEAD detached|Not currently)' # Those come from the reflog.
        git for-each-ref refs/heads refs/tags refs/bisect; git stash list --date=raw --format='%H %gd %gs'
    """
    return by_hand(project, line, check=False)
