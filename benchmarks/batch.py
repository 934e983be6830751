"""What a batch costs of pygent's own time and memory, with a model that answers at once.

Give a number of tasks to run other than 100.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from pygent.testing import call
from tests.support.server import ModelServer

# The batch's own peak, which leaves out its tasks. macOS counts it in bytes, and Linux in kilobytes.
MEASURED = """
import atexit, resource, sys
from pygent.cli import main
unit = 1e6 if sys.platform == "darwin" else 1e3
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit))
main()
"""


def measure(folder: Path, server: ModelServer, count: int) -> tuple[float, float, float]:
    """Run a batch, and give the seconds and CPU seconds of a task, and the peak memory in MB."""
    tasks, out = folder / f"tasks-{count}.jsonl", folder / f"out-{count}.jsonl"
    task = {"repo": "repo", "prompt": "Add the file.", "check": "test -s new.txt"}
    tasks.write_text("".join(json.dumps({"id": str(number), **task}) + "\n" for number in range(count)))
    server.steps = [call("create_file", path="new.txt", content="a line of the new file\n" * 2200), "Done."] * count
    command = [sys.executable, "-c", MEASURED, "batch", str(tasks), "--out", str(out)]
    flags = ["--model", "openai/scripted", "--base-url", server.url]
    environment = {"HOME": str(folder / "home"), "PATH": os.environ["PATH"]}
    started, cpu = time.monotonic(), sum(os.times()[2:4])
    done = subprocess.run([*command, *flags], env=environment, cwd=folder, capture_output=True, text=True, check=True)
    seconds, cpu = time.monotonic() - started, sum(os.times()[2:4]) - cpu
    if (passed := sum(json.loads(line)["passed"] for line in out.read_text().splitlines())) != count:
        sys.exit(f"Only {passed} of {count} tasks passed.\n{done.stderr}")
    return seconds / count, cpu / count, float(done.stdout.split()[-1])


def main() -> None:
    """Print the figures."""
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    few, server = max(count // 20, 2), ModelServer()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "home").mkdir()
        (repo := folder / "repo").mkdir()
        for number in range(50):
            (repo / f"module_{number}.py").write_text(f"VALUE = {number}\n" * 100)
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", *arguments]
            subprocess.run(git, cwd=repo, env={"HOME": name, "PATH": os.environ["PATH"]}, check=True)
        *_, small = measure(folder, server, few)
        seconds, cpu, large = measure(folder, server, count)
    print(f"A task, of {count} run one at a time: {seconds:.2f} s, {cpu:.2f} s of CPU (target: under 2 s)")
    print(f"Peak memory: {small:.1f} MB with {few} tasks, {large:.1f} MB with {count} (target: no growth)")


if __name__ == "__main__":
    main()
