"""Tokens sent over a 200-step task, with and without the pruning of old results."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from unittest.mock import patch

from pygent import Agent, Settings
from pygent.context import tokens
from pygent.core.features import compaction
from pygent.core.providers import Request
from pygent.events import Event
from pygent.messages import AssistantMessage
from pygent.testing import ScriptedProvider, call

STEPS = 200
WINDOW = 64_000


class CountingModel(ScriptedProvider):
    """Reads one file a step, and adds up the size of every request."""

    def __init__(self, window: int | None) -> None:
        super().__init__(*(call("read_file", path=f"{n}.py") for n in range(STEPS)))
        self.context_window, self.sent, self.summaries = window, 0, 0

    async def stream(self, request: Request) -> AsyncIterator[Event | AssistantMessage]:
        """Count the request, then play the script or give a summary."""
        self.sent += sum(map(tokens.size, request.messages)) + tokens.count(list(request.tools))
        if request.tools:
            async for item in super().stream(request):
                yield item
        else:
            self.summaries += 1
            yield AssistantMessage("A note on the work so far. " * 100)


async def measure(label: str, root: Path, window: int | None) -> None:
    """Run the task and print what it sent."""
    async with Agent(Settings.load(root), provider=(model := CountingModel(window))) as agent:
        result = await agent.execute_task("Read every file.")
    assert result.steps == STEPS + 1, result
    print(f"{label:<42}{model.sent:>12,} tokens, {model.summaries} summary requests")


async def main(folder: Path) -> None:
    """Compare the three ways."""
    (root := folder / "project").mkdir()
    for n in range(STEPS):
        (root / f"{n}.py").write_text(f"value_{n} = compute(something, another_thing)\n" * 100)
    await measure("Nothing dropped (no window)", root, None)
    await measure(f"Pruning, then summaries ({WINDOW:,} window)", root, WINDOW)
    with patch.object(compaction, "ENOUGH", 0.05):  # Pruning never frees enough, so every cut is a summary.
        await measure(f"Summaries alone ({WINDOW:,} window)", root, WINDOW)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, {"HOME": f"{scratch}/home"}, clear=True):
        asyncio.run(main(Path(scratch)))
