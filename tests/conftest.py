import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.project import Project
from tests.support.server import ModelServer
from tests.support.wire_server import WireServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

KEPT = ("PATH", "CI", "TMPDIR", "COVERAGE_", "PYTEST_", "LIVE_", "SNAPSHOT_")
NOWHERE = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home and a bare environment: no real key, and a dead proxy before every host but loopback."""
    for name in [name for name in os.environ if not name.startswith(KEPT)]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    variables = {"HOME": str(folder), "LANG": "C.UTF-8", "OLLAMA_HOST": NOWHERE, "NO_PROXY": "127.0.0.1,localhost"}
    for name, value in (variables | {"HTTP_PROXY": NOWHERE, "HTTPS_PROXY": NOWHERE}).items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def project(tmp_path_factory, home, monkeypatch):
    root = tmp_path_factory.mktemp("project")
    monkeypatch.chdir(root)
    return Project(root, home)


@pytest.fixture
def server():
    server = ModelServer()
    server.flags = ["--model", "openai/scripted", "--base-url", server.url]
    yield server
    server.close()


@pytest.fixture
def wire():
    with WireServer() as server:
        yield server
