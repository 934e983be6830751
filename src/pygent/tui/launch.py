"""Opens the app, and deals with how it ends."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from pygent.config.settings import Settings
from pygent.errors import PygentError
from pygent.runtime import Agent
from pygent.tui.app import PygentApp
from pygent.tui.demo import TASK, demo_agent


def run_app(load_settings: Callable[[], Settings], prompt: str, resume: str | bool) -> None:
    """Run the app until the user leaves. Settings are loaded anew after the first-run screen."""
    outcome = PygentApp(lambda: Agent(load_settings(), resume=resume), prompt).run()
    if isinstance(outcome, PygentError):
        raise outcome
    if outcome == "demo":
        run_demo()


def run_demo() -> None:
    """Run the demo in a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="pygent-demo-") as folder:
        PygentApp(lambda: demo_agent(Path(folder)), TASK).run()
