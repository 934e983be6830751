"""How long a permission decision takes, and what the sandbox adds to a command."""

import os
import statistics
import subprocess
import tempfile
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
from pygent.workspace.process import Launch, shell_argv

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
    """Take all the figures in a scratch project."""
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

        start = time.perf_counter()
        if obstacle := gate.sandbox.start():
            raise SystemExit(f"The sandbox was not measured, since {obstacle}.")
        report("Set up the sandbox, once a session", (time.perf_counter() - start) * 1000)
        bare = Launch(shell_argv("true"), root, dict(os.environ))

        def run(launch: Launch) -> None:
            subprocess.run(launch.argv, env=launch.env, cwd=root, check=True)

        added = median_ms(lambda: run(gate.sandbox.confine(bare)), 100) - median_ms(lambda: run(bare), 100)
        report("The sandbox adds to a command", added, 25)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project").resolve()
        for folder in (project / ".git", project / "src", Path(scratch, "home/.ssh")):
            folder.mkdir(parents=True)
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=f"{scratch}/home", PATH=path)
        measure(project)
