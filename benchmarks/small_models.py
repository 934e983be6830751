"""How many small tasks an agent finishes with a real model on a loopback server: `small_models.py URL HALF AGENT...`.

Each run has a scratch home, and bubblewrap makes all else read-only, since small models send wild commands.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from contenders import CONTENDERS

TASKS = tomllib.loads(Path(__file__).with_name("small_tasks.toml").read_text())
NO_PROXY_HERE = "http://127.0.0.1:1"


def write(folder: Path, files: dict[str, str]) -> None:
    """Write some files."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(agent: str, task: dict[str, Any], scratch: Path, options: argparse.Namespace) -> tuple[bool, bool, str]:
    """Return whether the task was solved, whether the run ended by itself, and what it printed."""
    root, home = scratch / "project", scratch / "home"
    setup = CONTENDERS[agent].setup(options.url, root)
    write(root, task["files"])
    write(home, {"empty": ""} if agent.startswith("pygent") else setup.files)  # pygent asks the server about the model.
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "OPENAI_API_KEY": "dummy"}
    environment |= {"HTTP_PROXY": NO_PROXY_HERE, "HTTPS_PROXY": NO_PROXY_HERE, "NO_PROXY": "127.0.0.1", **setup.env}
    confined = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", str(scratch), str(scratch), "--unshare-pid"]
    confined += ["--proc", "/proc", "--die-with-parent", "--cap-drop", "ALL"]

    def start(*command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*confined, "timeout", "-k", "5", str(options.timeout), *command],
            cwd=root,
            env=environment,
            input="",
            capture_output=True,
            text=True,
            check=False,
        )

    done = start(CONTENDERS[agent].program, *setup.task[:-1], task["prompt"])
    unchanged = all(
        (root / name).is_file() and (root / name).read_text() == text for name, text in task["files"].items()
    )
    names = f"answer = {done.stdout!r}; unchanged = {unchanged}; text = lambda name: open(name).read()"
    check = start(sys.executable, "-B", "-c", f"{names}\n{task['check']}")
    return check.returncode == 0, done.returncode == 0, done.stderr + done.stdout


def main() -> None:
    """Print a line for each run, and the totals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("half", choices=TASKS)
    parser.add_argument("agents", nargs="+", choices=CONTENDERS)
    parser.add_argument("--only", nargs="+", default=[], help="names of tasks")
    parser.add_argument("--timeout", type=int, default=150)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave each run's files and session")
    options = parser.parse_args()
    if urlsplit(options.url).hostname != "127.0.0.1":
        parser.error("the server must be on 127.0.0.1")
    tasks = {name: task for name, task in TASKS[options.half].items() if name in (options.only or [name])}
    with tempfile.TemporaryDirectory() as temporary:
        for agent in options.agents:
            results = []
            for name, task in tasks.items():
                scratch = (options.keep or Path(temporary)) / agent / name
                started = time.monotonic()
                is_solved, has_ended, output = run(agent, task, scratch, options)
                (scratch / "output").write_text(output)
                results.append((is_solved, has_ended))
                outcome = ("solved" if is_solved else "failed") + ("" if has_ended else ", did not end by itself")
                print(f"{agent:16}{name:22}{time.monotonic() - started:5.0f} s  {outcome}", flush=True)
            solved, ended = map(sum, zip(*results, strict=True))
            print(
                f"{agent}: {solved} of {len(tasks)} solved, {ended} ended by themselves, {sum(map(all, results))} both"
            )


if __name__ == "__main__":
    main()
