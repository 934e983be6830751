import shlex
import socket
import subprocess
import sys
import tempfile

import pytest

from pygent.batch.cluster import connect
from pygent.errors import UsageError

HEAD = """
import sys, ray
context = ray.init(
    "local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 << 20,
    _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1],
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture
def cluster(home, monkeypatch):
    """The address of a real cluster that stays on loopback."""
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Else it finds its address by a route to the outside.
    monkeypatch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    # Without this file Ray asks the clouds' metadata services where it is, even with usage reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    monkeypatch.setenv("TMPDIR", str(home))  # A killed worker leaves its clone behind.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,  # A socket's path must be short.
        subprocess.Popen([sys.executable, "-c", HEAD, folder], **pipes) as head,
    ):
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address


@pytest.mark.parametrize("address", ["", "local", "auto", "local://", "ray://local", "other://127.0.0.1:1"])
def test_an_address_on_which_ray_might_start_a_cluster_never_reaches_it(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)  # So that none starts even if the check fails.
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(UsageError, match="not a running cluster"), connect(address):
        pass


def test_a_dead_address_is_refused_at_once(project, batch):
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = project.cli(*batch({"id": "a"}), "--ray", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.returncode, "Cannot join" in done.stderr) == (2, True)


def test_every_task_gets_one_result_though_a_worker_is_killed(project, server, batch, cluster):
    once = shlex.quote(str(project.home / "killed"))
    kill = "kill -9 $PPID"  # A check is a child of the worker.
    tasks = [{"id": "once", "check": f"if mkdir {once}; then {kill}; fi"}, {"id": "a"}, {"id": "b", "check": "true"}]
    done = project.cli(*batch(*tasks, {"id": "always", "check": kill}), "--ray", cluster)
    assert done.returncode == 0, done.stderr
    outcomes = sorted((result["id"], result["status"], result["passed"]) for result in batch.results())
    assert outcomes == [
        ("a", "finished", None),
        ("always", "failed", False),
        ("b", "finished", True),
        ("once", "finished", True),
    ]
    assert len(server.requests) == 2 + 2 + 4
