"""`pygent batch`."""

import math
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pygent.commands._options import Options, model_options
from pygent.errors import UsageError

if TYPE_CHECKING:
    from pygent.batch.task_runner import BatchOptions

_POSITIVE = click.FloatRange(0, 1e9, min_open=True)
_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)


@click.command("batch")
@click.argument("tasks_file", metavar="[TASKS.jsonl]", type=Path, required=False)
@click.option("--samples", is_flag=True, help="Run the sample tasks that ship with pygent.")
@click.option("--out", type=Path, required=True, metavar="FILE", help="Append results here; skip tasks that have one.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Tasks at once: 1, or with --ray one a CPU.")
@click.option("--ray", "address", metavar="ADDRESS", help="Run on this Ray cluster.")
@click.option("--budget", type=_POSITIVE, metavar="USD", help="The most that all tasks together may cost.")
@click.option("--timeout", type=_POSITIVE, default=1800, metavar="SECONDS", help="For each task; 1800 by default.")
@click.option("--predictions", type=_FILE, metavar="FILE", help="Also write the patches in SWE-bench's format.")
@click.option("--keep", type=_FOLDER, metavar="DIR", help="Make the clones here, and leave them with their sessions.")
@model_options
@click.pass_obj
def command(
    options: Options,
    /,
    tasks_file: Path | None,
    samples: bool,
    out: Path,
    jobs: int | None,
    address: str | None,
    budget: float | None,
    timeout: float,
    predictions: Path | None,
    keep: Path | None,
    **flags: Any,
) -> None:
    """Run many tasks, each in its own clone, and check the results."""
    import asyncio

    from pygent.batch import cluster, report
    from pygent.batch.results import Results
    from pygent.batch.schedule import Batch
    from pygent.batch.tasks import read_tasks, sample_tasks

    if samples == bool(tasks_file):
        raise click.UsageError("Give a file of tasks, or --samples.")
    if math.isnan(timeout) or math.isnan(budget or 0):
        raise click.UsageError("--timeout and --budget take a number above 0.")
    paths = [path.resolve() for path in (tasks_file, out, predictions) if path]
    if len(set(paths)) < len(paths):
        raise UsageError("The tasks, --out and --predictions must be different files.")
    tasks = read_tasks(tasks_file) if tasks_file else sample_tasks()
    batch_options = _batch_options(options.plus(flags), timeout, keep, here=address is None)

    with ExitStack() as stack:
        batch = Batch(stack.enter_context(closing(Results(out))), batch_options, jobs or 1, budget)
        if address is not None:
            batch.runner, cpus = stack.enter_context(cluster.connect(address))
            batch.jobs = jobs or cpus
        try:
            whole = asyncio.run(report.run_with_progress(batch, tasks))
        finally:
            report.print_table(batch.results)
            if predictions:
                batch.results.write_predictions(predictions)
    sys.exit(0 if whole else 130)


def _batch_options(options: Options, timeout: float, keep: Path | None, *, here: bool) -> "BatchOptions":
    """Build each task's options from this command's settings, and validate them before any task runs."""
    from pygent.batch.task_runner import BatchOptions
    from pygent.config.reading import read_text
    from pygent.core.providers.discovery import choose_provider

    settings = options.settings()
    if here:
        choose_provider(settings)
    permissions = settings.permissions
    llm = settings.llm
    # Nobody is there to ask, so the usual default would refuse every edit.
    unset = "permissions.mode" not in settings.provenance.origins and permissions.session_override_allowed
    values = [
        ("model", llm.name),
        ("base-url", llm.base_url),
        ("effort", llm.reasoning_effort),
        ("mode", "auto" if unset else permissions.mode),
        ("max-steps", settings.limits.max_steps),
        *(("allow", rule) for rule in options.flags.get("permissions__allow", ())),
        *(("add-dir", Path(name).expanduser().resolve()) for name in options.flags.get("permissions__add_dirs", ())),
    ]
    flags = tuple(f"--{name}={value}" for name, value in values if value)
    path = options.flags.get("config_file")
    config, suffix = (read_text(path), path.suffix) if path else ("", ".toml")
    return BatchOptions(flags, config, suffix, timeout, settings.limits.max_cost, keep.resolve() if keep else None)
