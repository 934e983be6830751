"""Runs a batch in the terminal: progress on stderr, and a table at the end on stdout."""

import asyncio
import signal
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from pygent.batch.results import Results
from pygent.batch.schedule import Batch
from pygent.batch.tasks import Task
from pygent.messages import Json, Usage, printable

_CHECKS = {True: Text("passed", "green"), False: Text("failed", "red"), None: Text("none", "dim")}


async def run_with_progress(batch: Batch, tasks: Sequence[Task]) -> bool:
    """Run the tasks that have no result yet. Returns false if a signal stopped that."""
    console = Console(stderr=True, soft_wrap=True)
    waiting = [task for task in tasks if task.id not in batch.results.ids]
    if skipped := len(tasks) - len(waiting):
        done = f"Skipping {skipped} of {len(tasks)} tasks, which have a result in {batch.results.path}."
        console.print(Text(f"{done} Delete a line there to run its task again."))
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=console, transient=True, refresh_per_second=2)
    bar = progress.add_task("", total=len(tasks), completed=skipped)

    def tell(result: Json) -> None:
        progress.advance(bar)
        check = "" if result["passed"] is None else f", check {_CHECKS[result['passed']]}"
        line = f"[{progress.tasks[0].completed}/{len(tasks)}] {result['id']}: {result['status']}{check}."
        console.print(Text(printable(f"{line} {result['error']}".strip())))

    work = asyncio.create_task(batch.run(waiting, tell))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Once only: a second cancellation would leave the tasks' processes running.
        asyncio.get_running_loop().add_signal_handler(number, lambda: work.cancelling() or work.cancel())
    with progress:
        await asyncio.wait([work])
    if work.cancelled():
        console.print("Interrupted. Run the same command again to continue.")
        return False
    work.result()
    return True


def print_table(results: Results) -> None:
    """Print each task's outcome, and the totals."""
    figures = (Column(name, justify="right") for name in ("Steps", "Tokens in", "Tokens out", "Cost"))
    table = Table(Column("Task", overflow="fold"), "Status", "Check", *figures, box=None, pad_edge=False)
    passed = checked = steps = 0
    for result in results:
        passed += result["passed"] is True
        checked += result["passed"] is not None
        steps += result["steps"]
        words = (Text(printable(str(result[key]))) for key in ("id", "status"))
        table.add_row(*words, _CHECKS[result["passed"]], *_figures(result["steps"], Usage(**result["usage"])))
    table.add_row("Total", "", f"{passed}/{checked} passed", *_figures(steps, results.usage), style="bold")
    Console().print(table)


def _figures(steps: int, usage: Usage) -> tuple[str, ...]:
    cost = "unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{steps:,}", f"{usage.input_tokens:,}", f"{usage.output_tokens:,}", cost
