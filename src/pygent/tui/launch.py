"""Runs the app, and handles how it exits."""

import asyncio
import shlex
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pygent.config.folders import find_root
from pygent.errors import PygentError
from pygent.messages import printable

if TYPE_CHECKING:
    from pygent.config.settings import Settings
    from pygent.runtime import Agent
    from pygent.tui.app import PygentApp

SWITCH_INTERVAL = 0.001  # Threads import while the user types; with Python's 5 ms, each key would wait many times that.


def run_app(load_settings: Callable[[], "Settings"], prompt: str, resume: str | bool) -> None:
    """Run the app until the user quits. Settings are reloaded after the welcome screen."""

    def make_agent() -> "Agent":
        from pygent.runtime import Agent

        return Agent(load_settings())

    app = _new_app(make_agent, prompt, resume)
    outcome = run_to_end(app)
    if app.has_agent and app.agent.session.messages:
        print(f"To continue this session: {resume_command(app.agent)}")
    if outcome == "demo":
        run_demo()


def run_demo() -> None:
    """Run the demo in a folder that is removed afterwards."""
    from pygent.tui.demo import TASK, demo_agent

    with tempfile.TemporaryDirectory(prefix="pygent-demo-") as scratch:
        run_to_end(_new_app(lambda: demo_agent(Path(scratch, "demo")), TASK))


def run_to_end(app: "PygentApp") -> str | None:
    """Run an app and return its result. After a crash or a signal, the process exits with a matching status."""

    async def run() -> str | PygentError | None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, app.call_later, _end, app, number)
        return await app.run_async()

    if isinstance(outcome := asyncio.run(run()), PygentError):
        raise outcome
    if app.return_code:
        sys.exit(app.return_code)
    return outcome


def resume_command(agent: "Agent") -> str:
    """Return the command line that resumes an agent's session, with any flags that it needs."""
    from pygent.core.providers.endpoints import vendor_of

    settings = agent.settings
    model = settings.llm.name if settings.llm.routing else agent.status.model  # /model may have changed it.
    is_same_vendor = vendor_of(model or "") == vendor_of(settings.llm.name or "")
    words = ["pygent"]
    if settings.root != find_root(Path.cwd()):
        words += ["-C", str(settings.root)]
    for flag, key, value in (
        ("--model", "model", model),
        ("--base-url", "base_url", settings.llm.base_url if is_same_vendor else None),
    ):
        if value and settings.provenance.origins.get(f"llm.{key}") == "command line":
            words += [flag, value]
    return printable(shlex.join([*words, "--resume", agent.session.id]))


def _new_app(make_agent: Callable[[], "Agent"], prompt: str, resume: str | bool = False) -> "PygentApp":
    """Tune the interpreter for low key latency, then import and create the app."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    from pygent.tui.app import PygentApp

    return PygentApp(make_agent, prompt, resume)


async def _end(app: "PygentApp", number: int) -> None:
    """Stop the agent's processes first: once the terminal is gone, closing the screen may fail."""
    app.workers.cancel_all()
    if app.has_agent:
        await app.agent.close()
    app.exit(return_code=128 + number)
