"""How long a permission decision takes, and what the sandbox adds to a command and to a download."""

import asyncio
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from pygent import Settings
from pygent.config.secrets import redact
from pygent.core.permissions.gate import Gate
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment, Effect
from pygent.workspace.process import Launch, run, shell_argv
from pygent.workspace.sandbox import Sandbox
from pygent.workspace.sandbox.call import Destination, SandboxedCall

DOWNLOAD_MB = 200
RULES = {
    "allow": [*(f"shell(tool{n} *)" for n in range(20)), "shell(uv run pytest *)", "shell(git *)", "write(logs/**)"],
    "deny": ["shell(rm *)", "shell(git push *)", "read(private/**)", "write(*.lock)"],
    "read_only_commands": True,
}
LINES = {
    "one command": "uv run pytest -x tests/test_a.py",
    "a compound line": 'cd src && timeout 60 uv run pytest -q 2>&1 | tail -20 > ../logs/a; echo "$(git status)"',
}


def median_ms(work: Callable[[], object], times: int) -> float:
    """The median time of some work, after one run to warm up."""
    work()
    spans = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return statistics.median(spans) * 1000


def report(name: str, milliseconds: float, target: float | None = None) -> None:
    """Print a figure beside its target."""
    print(f"{name:<42}{milliseconds:8.2f} ms" + (f"   target: under {target:g} ms" if target else ""))


def measure(root: Path) -> None:
    """Time the permission gate and redaction."""
    settings = Settings.load(root, permissions=RULES)
    with closing(Gate(settings, None)) as gate:
        calls = {name: Assessment(ToolRisk.HIGH, (Effect("shell", line),)) for name, line in LINES.items()}
        calls["an edit"] = Assessment(ToolRisk.MEDIUM, (Effect("write", str(root / "src/a.py")),))
        for name, call in calls.items():
            report(
                f"Decide on {name}", median_ms(lambda call=call: gate.verdict("tool", gate.escalate_risk(call)), 500), 1
            )
        names = [f"src/part{n // 100}/module{n}.py" for n in range(50_000)]
        report("Screen 50,000 files for a search", median_ms(lambda: list(map(gate.may_search, names)), 3))
        report(
            "Mask 1 MB of output", median_ms(partial(redact, "tests/test_a.py::test_b PASSED\n" * 32_000, settings), 5)
        )


async def measure_sandbox(root: Path) -> None:
    """Time a command with and without each sandbox, in turns, so that a busy machine slows all alike."""
    with closing(Gate(Settings.load(root), None)) as gate:
        start = time.perf_counter()
        if obstacle := gate.sandbox.start():
            raise SystemExit(f"The sandbox was not measured, since {obstacle}.")
        report("Set up the sandbox, once a session", (time.perf_counter() - start) * 1000)
        bare = Launch(shell_argv("true"), root, dict(os.environ))
        calls = {"": None, "The sandbox": SandboxedCall(), "The read-only sandbox": SandboxedCall("read-only")}
        spans: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(100):
            for name, call in calls.items():
                start = time.perf_counter()
                finished = await run(gate.sandbox.confine(bare, call) if call else bare, 60)
                spans[name].append(time.perf_counter() - start)
                assert finished.status == 0, finished.output
        unsandboxed = statistics.median(spans.pop(""))
        for name, times in spans.items():
            report(f"{name} adds to a command", (statistics.median(times) - unsandboxed) * 1000, 20)
        await measure_download(gate.sandbox, root)


async def measure_download(sandbox: Sandbox, root: Path) -> None:
    """Download through the proxy into a slow reader, and see how far pygent's peak memory grows."""

    def serve() -> None:
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(DOWNLOAD_MB * 10):
                client.sendall(bytes(100_000))

    async def allow(destination: Destination) -> bool:
        return True

    with socket.create_server(("127.0.0.2", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        line = f"curl -sS http://127.0.0.2:{listener.getsockname()[1]} | (sleep 1; wc -c)"
        launch = sandbox.confine(Launch(shell_argv(line), root, dict(os.environ)), SandboxedCall(permit=allow))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        start = time.perf_counter()
        finished = await run(launch, 600)
    assert int(finished.output) == DOWNLOAD_MB * 1_000_000
    report(f"Download {DOWNLOAD_MB} MB through the proxy", (time.perf_counter() - start - 1) * 1000)
    growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"{'Peak memory grows by':<42}{growth:8.2f} MB")


def make_project(project: Path) -> None:
    """Make a repository of 1,000 files in 100 folders."""
    for number in range(1000):
        (path := project / f"src/part{number // 10}/module{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"NUMBER = {number}\n")
    commit = "git init -q && git add . && git -c user.name=A -c user.email=a@example.invalid commit -qm first"
    subprocess.run(commit, shell=True, cwd=project, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "home/.ssh").mkdir(parents=True)
        search_path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=f"{scratch}/home", PATH=search_path)
        make_project(project := Path(scratch, "project").resolve())
        asyncio.run(measure_sandbox(project))  # First, so that nothing else has raised the peak of memory.
        measure(project)
