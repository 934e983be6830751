"""One task from start to end: clone, run pygent, take the patch, run the check."""

import asyncio
import json
import os
import re
import sys
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pygent.batch.clone import Clone, without_repository
from pygent.batch.results import blank_result
from pygent.batch.tasks import Task
from pygent.config.settings import Settings
from pygent.errors import explain
from pygent.messages import Json, Usage
from pygent.workspace.environment import command_environment
from pygent.workspace.process import Launch, run, shell_argv

GRACE = 10  # Seconds that pygent gets to stop its commands after SIGTERM.
MAX_EVENT_BYTES = 1 << 26
KEPT_OUTPUT = 2000


@dataclass(frozen=True)
class BatchOptions:
    """How every task of a batch is run. It is sent to other machines, so it holds only plain data.

    Attributes:
        flags: For `pygent -p`.
        config: The text of the `--config` file.
        config_suffix: Its file extension, which gives its format.
        timeout: Seconds for the agent, and the same again for the check.
        max_cost: The most that this task may cost.
        keep: A folder in which the clone is made and left.
    """

    flags: tuple[str, ...] = ()
    config: str = ""
    config_suffix: str = ".toml"
    timeout: float = 1800
    max_cost: float | None = None
    keep: Path | None = None


async def run_task(task: Task, options: BatchOptions) -> Json:
    """Run a task and return its result. A failure is reported in the result, not raised."""
    result = blank_result(task.id)
    started = time.monotonic()
    try:
        with _scratch(task, options.keep) as scratch:
            await _work(task, options, Path(scratch), result)
    except Exception as error:
        result |= {"status": "failed", "error": explain(error)}
    if task.check and result["passed"] is None:
        result["passed"] = False
    return result | {"seconds": round(time.monotonic() - started, 2)}


def _scratch(task: Task, keep: Path | None) -> AbstractContextManager[str]:
    name = re.sub(r"[^\w-]", "_", task.id, flags=re.ASCII)[:60]
    if not keep:  # Unlike rmtree, this also removes folders that a build made read-only.
        return tempfile.TemporaryDirectory(prefix=f"pygent-{name}-", ignore_cleanup_errors=True)
    keep.mkdir(parents=True, exist_ok=True)
    return nullcontext(tempfile.mkdtemp(prefix=f"pygent-{name}-", dir=keep))


async def _work(task: Task, options: BatchOptions, scratch: Path, result: Json) -> None:
    clone = Clone(scratch, max(options.timeout, 60))
    config = scratch / f"config{options.config_suffix}"
    await clone.make(task)
    config.write_text(options.config, encoding="utf-8")
    environment = without_repository(command_environment(Settings.load(clone.root, config)))
    if options.keep:
        result["clone"] = str(clone.root)

    flags = [*options.flags, f"--config={config}", *([f"--max-cost={options.max_cost}"] if options.max_cost else [])]
    await _run_agent(task.prompt, flags, options.timeout, clone.root, result)
    result["patch"] = await clone.patch()
    if task.check:
        done = await run(Launch(shell_argv(task.check), clone.root, environment), options.timeout)
        late = f"\n[The check was stopped after {options.timeout:g} s.]" if done.status is None else ""
        result |= {"passed": done.status == 0, "check_output": done.output[-KEPT_OUTPUT:] + late}


async def _run_agent(prompt: str, flags: list[str], timeout: float, root: Path, result: Json) -> None:
    """Run `pygent -p` and record what it reports in `result`."""
    prompt_file = root.with_name("prompt")
    errors = root.with_name("stderr")
    prompt_file.write_bytes(prompt.encode(errors="replace"))
    # The undo history of a clone goes away with the clone.
    environment = without_repository(dict(os.environ)) | {"XDG_STATE_HOME": str(root.with_name("state"))}
    with prompt_file.open("rb") as stdin, errors.open("wb") as stderr:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "pygent", "-p", "--json", *flags),  # -P: import nothing from the clone.
            cwd=root,
            env=environment,
            stdin=stdin,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            limit=MAX_EVENT_BYTES,
        )
    following = asyncio.create_task(_follow(process, result))
    try:
        in_time, _ = await asyncio.wait([following], timeout=timeout)
    finally:
        for stop in (process.terminate, process.kill):
            if not following.done() or following.exception():
                with suppress(ProcessLookupError):
                    stop()
                await asyncio.wait([following], timeout=GRACE)
        following.cancel()
    if not in_time:
        result |= {"status": "limit", "error": f"Stopped after {timeout:g} s. --timeout gives a task longer."}
    elif not following.result():
        stderr_tail = errors.read_bytes()[-KEPT_OUTPUT:].decode(errors="replace").strip()
        result["error"] = f"pygent ended with status {process.returncode} and no result. {stderr_tail}".strip()


async def _follow(process: asyncio.subprocess.Process, result: Json) -> bool:
    """Keep `result` up to date, so that a crash still shows what was spent. Return whether a result event came."""
    assert process.stdout
    ended = False
    async for line in process.stdout:
        with suppress(ValueError):  # A plugin may print.
            match json.loads(line):
                case {"type": "session", "id": session_id, "model": model}:
                    result |= {"session_id": session_id, "model": model}
                case {"type": "reply", "usage": usage}:
                    result |= {"steps": result["steps"] + 1, "usage": asdict(Usage(**result["usage"]) + Usage(**usage))}
                case {"type": "result"} as event:
                    result |= {key: value for key, value in event.items() if key != "type"}
                    ended = True
    await process.wait()
    return ended
