"""Runs tasks on a Ray cluster."""

import asyncio
import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from pygent.batch.results import blank_result
from pygent.batch.schedule import Runner
from pygent.batch.task_runner import BatchOptions, run_task
from pygent.batch.tasks import Task
from pygent.errors import UsageError, explain
from pygent.messages import Json

RETRIES = 3  # Of a task whose worker or node died. Each starts from a fresh clone.
_ADDRESS = re.compile(r"auto|(?:ray://)?\[?(?P<host>[\w.:-]+)\]?:(?P<port>\d+)")


@contextmanager
def connect(address: str) -> Iterator[tuple[Runner, int]]:
    """Join a cluster, and yield a function that runs a task there, with the number of CPUs.

    Raises:
        UsageError: The address is invalid, Ray is not installed, or the cluster does not answer.
    """
    if address == "auto":  # As Ray would, but ahead of the check.
        address = os.environ.get("RAY_ADDRESS") or address
    # On "local" Ray starts a cluster of its own, open to the network, and on another scheme it imports that module.
    if not (place := _ADDRESS.fullmatch(address)):
        raise UsageError(f'"{address}" is not a running cluster. Give --ray its HOST:PORT; on one machine, use --jobs.')
    # Under `uv run`, Ray would upload the current folder and install it on every node.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    try:
        import ray
    except ImportError:
        raise UsageError('--ray needs Ray. In pygent\'s checkout, run: uv tool install ".[ray]"') from None
    try:
        if place["port"]:  # Ray itself would try a dead address for minutes.
            socket.create_connection((place["host"], int(place["port"])), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise UsageError(f"Cannot join the Ray cluster at {address}: {explain(error)} Try `ray status`.") from None
    remote = ray.remote(max_retries=RETRIES)(_run_on_worker)

    async def run(task: Task, options: BatchOptions) -> Json:
        reference = remote.remote(task, options)
        try:
            result: Json = await reference
        except asyncio.CancelledError:
            ray.cancel(reference)
            raise
        except ray.exceptions.RayError as error:
            reason = str(error).strip().rpartition("\n")[2]
            return blank_result(task.id, f"Ray could not run it: {reason}") | {"passed": False if task.check else None}
        return result

    try:
        yield run, max(1, int(ray.cluster_resources().get("CPU", 1)))
    finally:
        ray.shutdown()


def _run_on_worker(task: Task, options: BatchOptions) -> Json:
    return asyncio.run(run_task(task, options))
