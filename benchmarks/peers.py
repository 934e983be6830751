"""Pygent beside the other agents on PATH, against one instant model, in a network with loopback alone.

Needs Linux, git, tmux and bubblewrap. Run: uv run python benchmarks/peers.py [--runs N] [--steps N] [NAME ...]
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from contenders import CONTENDERS, Contender, Setup
from instant_model import InstantModel

TIMEOUT = 30  # Seconds to wait for typed text.
COLUMNS = (
    *("`--version`, s", "First request, s", "Typed text, s", "Memory, MiB", "Tokens"),
    *("Step, first / last 50, ms", "Memory for all steps, MiB"),
)
ROW = "{:.2f} | {:.2f} | {:.2f} | {:.0f} | {:,.0f} | {:.1f} / {:.1f} | {:.0f}"


class Trial:
    """One agent in a scratch home and a 21-file repository."""

    def __init__(self, contender: Contender, folder: Path) -> None:
        self.contender, self.folder = contender, folder
        self.home, self.repository = folder / "home", folder / "repository"
        self.home.mkdir()
        self.repository.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8", "OPENAI_API_KEY": "dummy"}
        for number in range(21):
            (self.repository / f"module_{number}.py").write_text(f"def function_{number}():\n    return {number}\n")
        for command in ("init -q", "add .", "-c user.name=Test -c user.email=test@example.invalid commit -qm start"):
            subprocess.run(["git", *command.split()], cwd=self.repository, env=self.env, check=True)

    def version(self) -> float:
        """Seconds for `--version`."""
        began = time.perf_counter()
        subprocess.run([self.contender.program, "--version"], env=self.env, capture_output=True, check=True)
        return time.perf_counter() - began

    def task(self, steps: int = 0, *, watch: bool = False) -> tuple[InstantModel, float, float]:
        """Run a task. Gives the model, the seconds to its first request, and the peak memory in MiB.

        If watched, that is the process tree's. Otherwise it is the largest process's, since watching slows the steps,
        and counts the agent twice at the moment that it starts a command.
        """
        with InstantModel(self.contender.shell, steps) as model, tempfile.TemporaryFile() as log:
            setup, peak = self._prepare(model), 0.0
            began = time.perf_counter()
            process = subprocess.Popen(
                [self.contender.program, *setup.task],
                cwd=self.repository,
                env=self.env | setup.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            while watch and process.poll() is None:
                peak = max(peak, _tree_memory(process.pid))
                time.sleep(0.005)
            if not watch:
                _, process.returncode, usage = os.wait4(process.pid, 0)
                peak = usage.ru_maxrss / 1024
            if process.returncode or len(model.arrivals) <= steps:
                log.seek(0)
                sys.exit(f"{self.contender.program} failed:\n{log.read().decode(errors='replace')[-1500:]}")
        return model, model.arrivals[0] - began, peak

    def typed(self) -> float:
        """Seconds from launch until the app itself shows what is typed; NaN if it has no app, or never does."""
        with InstantModel() as model, tempfile.TemporaryDirectory() as sockets:
            if (setup := self._prepare(model)).app is None:
                return float("nan")

            def tmux(*arguments: str) -> str:
                command = ["tmux", "-u", "-f", os.devnull, "-S", f"{sockets}/s", *arguments]
                return subprocess.run(command, env=self.env | setup.env, capture_output=True, text=True).stdout

            line = f"stty -echo; echo ready; read go; exec {shlex.join([self.contender.program, *setup.app])}"
            tmux("new-session", "-d", "-x", "120", "-y", "40", "-c", str(self.repository), "sh", "-c", line)
            while "ready" not in tmux("capture-pane", "-p"):
                time.sleep(0.02)
            began = time.perf_counter()
            tmux("send-keys", "Enter")
            while "zx" not in tmux("send-keys", "-l", "zx", ";", "capture-pane", "-p"):
                if time.perf_counter() - began > TIMEOUT:
                    began = float("nan")
                    break
                time.sleep(0.02)
            seconds = time.perf_counter() - began
            tmux("kill-server")
        time.sleep(1)  # Let it end before the next one starts.
        return seconds

    def _prepare(self, model: InstantModel) -> Setup:
        setup = self.contender.setup(model.url, self.repository)
        for name, text in setup.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        return setup


def _tree_memory(pid: int) -> float:
    """The resident memory of a process and its descendants, in MiB."""
    with suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(_tree_memory(int(child)) for child in children)
    return 0


def measure(trial: Trial, steps: int) -> list[float]:
    """One run of each figure, in the order of `ROW`. NaN is for what this agent cannot do."""
    model, first_request, _ = trial.task()
    keys = ("instructions", "system", "systemInstruction", "input", "messages", "contents", "tools")
    sent = [model.first_request[key] for key in keys if key in model.first_request]
    tokens = len(json.dumps(sent, ensure_ascii=False)) // 4
    figures = [trial.version(), first_request, trial.typed(), trial.task(watch=True)[2], tokens]
    if not (trial.contender.shell and steps):
        return [*figures, *[float("nan")] * 3]
    model, _, peak = trial.task(steps)
    gaps = model.gaps[:steps]
    return [*figures, median(gaps[:50]) * 1000, median(gaps[-50:]) * 1000, peak]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CONTENDERS), help=", ".join(CONTENDERS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    if "PYGENT_BENCHMARK_NETWORK" not in os.environ:
        os.environ["PYGENT_BENCHMARK_NETWORK"] = "loopback"
        os.execvp("bwrap", ["bwrap", "--dev-bind", "/", "/", "--unshare-net", sys.executable, *sys.argv])

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        trials = {}
        for name in options.names:
            if shutil.which(CONTENDERS[name].program):
                trials[name] = Trial(CONTENDERS[name], Path(tempfile.mkdtemp(dir=folder)))
                trials[name].task()  # Warms the disk cache.
            else:
                print(f"{name} is not on PATH, so it is left out.", file=sys.stderr)
        # The agents take turns, so that a slow minute of the machine falls on all of them.
        rounds = [{name: measure(trials[name], options.steps) for name in trials} for _ in range(options.runs)]

    print(f"| | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for name in trials:
        medians = map(median, zip(*(figures[name] for figures in rounds), strict=True))
        print(f"| {name} | {ROW.format(*medians).replace('nan / nan', '').replace('nan', '')} |")


if __name__ == "__main__":
    main()
