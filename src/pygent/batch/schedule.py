"""Decides which tasks run when, and with how much of the budget."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pygent.batch.results import Results
from pygent.batch.task_runner import BatchOptions, run_task
from pygent.batch.tasks import Task
from pygent.errors import LimitError
from pygent.messages import Json

Runner = Callable[[Task, BatchOptions], Coroutine[Any, Any, Json]]


@dataclass
class Batch:
    """Runs tasks `jobs` at a time. Only this process writes results, so each task gets one wherever it ran."""

    results: Results
    options: BatchOptions
    jobs: int = 1
    budget: float | None = None
    runner: Runner = run_task

    async def run(self, tasks: Sequence[Task], on_result: Callable[[Json], None]) -> None:
        """Run these tasks. If this is cancelled, the running ones are stopped and get no result.

        Raises:
            LimitError: The budget ran out before all had started.
        """
        waiting = deque(tasks)
        running: dict[asyncio.Task[Json], float] = {}  # With the money that is set aside for each.
        try:
            while True:
                while waiting and (free := min(self.jobs - len(running), len(waiting))):
                    if (options := self._next_options(sum(running.values()), free)) is None:
                        break
                    running[asyncio.create_task(self.runner(waiting.popleft(), options))] = options.max_cost or 0
                if not running:
                    break
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for job in done:
                    del running[job]
                    self.results.add(job.result())
                    on_result(job.result())
        finally:
            for job in running:
                job.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        if waiting:
            raise LimitError(f"{len(waiting)} of the tasks did not start. {self._why_stopped()}")

    def _next_options(self, set_aside: float, free: int) -> BatchOptions | None:
        """Return the next task's options, with an equal share of the remaining budget, or None if none remains."""
        if self.budget is None:
            return self.options
        if self.results.usage.cost is None:
            return None
        share = round((self.budget - self.results.usage.cost - set_aside) / free, 9)
        return replace(self.options, max_cost=min(share, self.options.max_cost or share)) if share > 0 else None

    def _why_stopped(self) -> str:
        if self.results.usage.cost is None:
            return (
                "The model's price is unknown, so the budget cannot be enforced. Use --max-steps in place of --budget."
            )
        return f"The budget of ${self.budget:g} is spent. Run again with a larger --budget to continue."
