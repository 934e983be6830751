import os
import sys
from pathlib import Path

import pytest

from pygent.workspace.sandbox import bubblewrap
from tests.support.project import require
from tests.support.sandbox import Site


@pytest.fixture
def boxed(project, monkeypatch):
    """A repository with one commit, on a machine with a sandbox and no proxy."""
    require("bwrap")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,127.0.0.2,localhost,.test")
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # In the sandbox, its data file is read-only.
    project.write(project.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    project.git("init", "-qb", "main")
    project.write("a.txt", "one\n")
    project.git("add", ".")
    project.git("commit", "-qm", "first")
    return project


@pytest.fixture(params=["as it is", "in a user namespace"])
def either_user(request, monkeypatch):
    if request.param != "as it is":
        monkeypatch.setattr(bubblewrap, "_is_full_root", lambda: False)


@pytest.fixture
def site():
    with Site() as server:
        yield server
