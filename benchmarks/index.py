"""How fast the code index is, on a copy of the installed litellm package's source."""

import asyncio
import importlib.util
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from pygent import Agent, Settings
from pygent.events import ToolFinished
from pygent.messages import ToolCall
from pygent.testing import ScriptedProvider, call

LOOKUP = call("find_symbol", name="ModelResponse")
TICK = 0.005


def copy_source(root: Path) -> int:
    """Copy litellm's Python files, and count their lines."""
    package, lines = Path(importlib.util.find_spec("litellm").origin).parent, 0
    for file in package.rglob("*.py"):
        copy = root / file.relative_to(package.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        lines += shutil.copy(file, copy).read_bytes().count(b"\n")
    return lines


async def timed(agent: Agent, step: ToolCall) -> float:
    """The seconds that one call takes."""
    agent.parts.provider.steps.append(step)
    (result,) = [event async for event in agent.stream("Look.") if isinstance(event, ToolFinished)]
    assert result.ok, result.output
    assert "litellm/" in result.output, result.output
    return result.seconds


async def watch(stalls: list[float]) -> None:
    """Note how late each tick of the event loop is."""
    while True:
        start = time.perf_counter()
        await asyncio.sleep(TICK)
        stalls.append(time.perf_counter() - start - TICK)


async def measure(root: Path) -> None:
    """Print each figure beside its target."""
    lines, stalls = copy_source(root), []
    async with Agent(Settings.load(root), provider=ScriptedProvider()) as agent:
        await agent.execute_task("Warm up.")
        watcher, before = asyncio.create_task(watch(stalls)), sum(os.times()[:4])
        cold = await timed(agent, LOOKUP)
        cpu = sum(os.times()[:4]) - before
        watcher.cancel()
        warm = statistics.median([await timed(agent, LOOKUP) for _ in range(5)])
        with (root / "litellm/utils.py").open("a") as file:
            file.write("\n")
        edited, mapped = await timed(agent, LOOKUP), await timed(agent, call("repo_map"))
    print(f"indexing {lines:,} lines: {lines / cold:,.0f} lines/s (target 50,000); {lines / cpu:,.0f} per CPU second")
    print(f"longest stall of the event loop meanwhile: {max(stalls) * 1000:.0f} ms (target 100)")
    print(f"warm find_symbol: {warm * 1000:.0f} ms (target 200)")
    print(f"find_symbol after a change to utils.py: {edited * 1000:.0f} ms")
    print(f"repo_map: {mapped * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith(("XDG_", "PYGENT_"))]:
            del os.environ[name]
        os.environ["HOME"] = scratch
        asyncio.run(measure(Path(scratch).resolve() / "project"))
