"""One task from start to end: clone, run pygent, take the patch, run the check."""

import asyncio
import os
import re
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

from pygent.batch.clone import Clone
from pygent.batch.results import blank_result
from pygent.batch.tasks import Task
from pygent.config.settings import Settings
from pygent.errors import PygentError, explain
from pygent.events import ReplyFinished, Result, SessionStarted
from pygent.messages import Json, Usage
from pygent.runtime.channel import Setup
from pygent.runtime.child import Callbacks, ChildAgent
from pygent.workspace.environment import command_environment
from pygent.workspace.own_git import without_repository
from pygent.workspace.process import Launch, run, shell_argv

KEPT_OUTPUT = 2000


@dataclass(frozen=True)
class BatchOptions:
    """How every task of a batch is run. It is sent to other machines, so it holds only plain data.

    Attributes:
        flags: For the child pygent.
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
    """Run the task in a child pygent. `result` is kept up to date, so that a crash still shows what was spent."""
    # The undo history of a clone goes away with the clone.
    environment = without_repository(dict(os.environ)) | {"XDG_STATE_HOME": str(root.with_name("state"))}
    child = await ChildAgent.start(flags, root, Setup(), Callbacks(), environment)
    child.send(prompt.encode(errors="replace").decode(), wants_result=True)
    try:
        async with asyncio.timeout(timeout):
            async for event in child.events():
                match event:
                    case SessionStarted(session_id, model):
                        result |= {"session_id": session_id, "model": model}
                    case ReplyFinished(usage=usage):
                        result |= {"steps": result["steps"] + 1, "usage": asdict(Usage(**result["usage"]) + usage)}
                    case Result():
                        result |= asdict(event)
                        return
    except TimeoutError:
        result |= {"status": "limit", "error": f"Stopped after {timeout:g} s. --timeout gives a task longer."}
    except PygentError as error:
        result["error"] = str(error)
    finally:
        await child.close()
