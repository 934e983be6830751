"""Drafts of a project with 5,000 source files and 50,000 files of dependencies. Linux only."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

from app import Model, Running, report
from instant_model import InstantModel

from pygent.workspace.drafts.copying import Support, create
from pygent.workspace.drafts.draft import find_draft

RUNS = 5


def build(project: Path) -> None:
    """Write the project, and commit its sources."""
    for folder, count in {"src": 5_000, "node_modules": 50_000}.items():
        for number in range(count):
            path = project / folder / f"package_{number // 50}" / f"module_{number}.js"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"export const value{number} = {number};\n" * 60)
    (project / "package.json").write_text("{}")
    (project / ".gitignore").write_text("node_modules/\n")
    identity = "-c user.name=Test -c user.email=test@example.invalid"
    for command in ("init -q", "add .", f"{identity} commit -qm start", "gc -q"):
        subprocess.run(["git", *command.split()], cwd=project, check=True)
    os.sync()


def pygent(*arguments: str) -> float:
    """Run pygent, and return the seconds that it took."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pygent", *arguments], input=b"", capture_output=True, check=True)
    return time.perf_counter() - began


def task(*flags: str) -> tuple[float, float]:
    """Return the seconds from launch to the first request, and to the result of the first command."""
    with InstantModel(("shell", "command"), 1) as model:
        began = time.perf_counter()
        pygent("--model", "openai/bench", "--base-url", model.url, "--mode", "unrestricted", *flags, "-p", "Go.")
    return model.arrivals[0] - began, model.arrivals[1] - began


def one_run(project: Path, run: int) -> list[float]:
    """Return each figure once."""
    in_place, _ = task()
    in_draft, first_command = task(f"--draft=run{run}")
    for path in sorted(find_draft(project, f"run{run}").files.glob("src/*/*"))[:20]:
        path.write_text(f"{path.read_text()}// Run {run}\n")
    applying = pygent("drafts", "apply", f"run{run}")

    plain = find_draft(project, f"plain{run}", may_be_new=True)
    with plain.lock():
        began = time.perf_counter()
        create(plain, Support())
        copying = time.perf_counter() - began
    for name in (f"run{run}", plain.name):
        pygent("drafts", "discard", name, "--force")
    os.sync()
    return [in_place, in_draft, first_command, applying, copying]


def key_latency() -> float:
    """Return the 95th percentile of a key press in the app, while four drafts are copied and stream replies."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with Running("--model", "openai/bench", "--base-url", f"http://127.0.0.1:{server.server_port}/v1") as app:
        app.expect("openai/bench")
        app.watch(5)
        for number in range(4):
            app.type(f"/draft task {number}")
            app.watch(0.1)
            app.type("\r")
            app.expect("has started")
        return statistics.quantiles(app.key_delays(144), n=20)[-1]


def main() -> None:
    """Measure in a scratch home and project, against a loopback model."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch, TERM="xterm-256color", LANG="C.UTF-8", OPENAI_API_KEY="dummy")
        project = Path(scratch, "project")
        build(project)
        os.chdir(project)
        runs = [one_run(project, run) for run in range(RUNS)]
        in_place, in_draft, first_command, applying, copying = map(statistics.median, zip(*runs, strict=True))
        print(f"Launch to first request: {in_place:.2f} s in place, {in_draft:.2f} s in a new draft")
        print(f"A plain copy, without overlays: {copying:.1f} s")
        report("Launch to the first command's result", first_command, 3, "s")
        report("Apply 20 changed files, with start-up", applying, 1, "s")
        report("Key press with four drafts, 95th percentile", key_latency(), 50, "ms")


if __name__ == "__main__":
    main()
