"""Reading, editing, listing and searching among 50,000 files, and what commands cost in time and memory."""

import asyncio
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from pygent import Agent, Settings
from pygent.events import ToolFinished
from pygent.messages import ToolCall
from pygent.testing import ScriptedProvider, call

FILES = 50_000
BODY = "".join(f"def function_{n}(value):\n    return value + {n}\n\n" for n in range(20))
IGNORED = "".join(f"*.kind{n}\nfolder{n}/\n/top{n}/**/cache\n" for n in range(40))
TARGET = "package_49/module_19/file_49.py"


def build(root: Path) -> None:
    """Write the files, and a `.gitignore` of a usual length."""
    for number in range(FILES):
        path = root / f"package_{number // 1000}/module_{number // 50 % 20}/file_{number % 50}.py"
        if number % 50 == 0:
            path.parent.mkdir(parents=True)
        path.write_text(BODY)
    (root / TARGET).write_text(f"{BODY}needle_4711 = 1\n")
    (root / ".gitignore").write_text(IGNORED)


async def measure(root: Path, *calls: ToolCall) -> tuple[list[ToolFinished], float]:
    """Run the calls through a real agent, and give their results and the CPU seconds that they took."""
    settings = Settings.load(root, permissions={"mode": "unrestricted"})
    async with Agent(settings, provider=ScriptedProvider(call("shell", command=":"), "Ready.", *calls)) as agent:
        await agent.execute_task("Get ready.")  # A command waits for undo's first scan, which would share the CPU.
        cpu = sum(os.times()[:4])
        results = [event async for event in agent.stream("Go.") if isinstance(event, ToolFinished)]
        return results, sum(os.times()[:4]) - cpu


async def report(root: Path, label: str, step: ToolCall, expected: str, target: str = "under 1 s") -> None:
    """Print the time of one call, which must give the expected words."""
    [result], cpu = await measure(root, step)
    if expected not in result.output:
        sys.exit(f"{label} gave: {result.output[:500]}")
    print(f"{label:<36}{result.seconds:6.2f} s (turn's CPU {cpu:.2f} s)   target: {target}")


def peak_mib() -> float:
    """The most memory that this process has held. macOS counts it in bytes, and Linux in kilobytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


async def commands(root: Path) -> None:
    """Measure a small command and a flood. This comes first, while the peak of memory is still low."""
    results, _ = await measure(root, *(call("shell", command=f"echo {n}") for n in range(50)))
    print(f"{'shell, echo':<36}{statistics.median(r.seconds for r in results) * 1000:6.0f} ms   target: a few ms")
    before = peak_mib()
    await report(root, "shell, 200 MB of output", call("shell", command="yes line | head -c 200000000"), "line", "none")
    print(f"{'  memory added':<36}{peak_mib() - before:6.1f} MiB   target: under 20 MiB")


async def main(scratch: Path) -> None:
    """Print each figure beside its target."""
    root = scratch / "project"
    root.mkdir()
    await commands(root)
    build(root)
    await report(root, "list_files, no git", call("list_files"), "more")
    for command in (["init", "-q"], ["add", "."]):
        await asyncio.to_thread(subprocess.run, ["git", *command], cwd=root, check=True)
    await report(root, "list_files", call("list_files"), "more")
    await report(root, "list_files, with a pattern", call("list_files", pattern="**/module_19/*_49.py"), TARGET)
    await report(root, "read_file", call("read_file", path=TARGET), "needle")
    await report(root, "edit_file", call("edit_file", path=TARGET, old_string="1 = 1", new_string="1 = 2"), "Edited")
    await report(root, "read_file, a wrong path", call("read_file", path=TARGET.replace("file", "fiel")), TARGET)
    search = call("search", pattern=r"needle_\d+")
    if shutil.which("rg"):
        await report(root, "search, with rg", search, TARGET)
    os.environ["PATH"] = ""
    await report(root, "search, with neither rg nor git", search, TARGET, "none")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=folder, PATH=path)
        asyncio.run(main(Path(folder).resolve()))
