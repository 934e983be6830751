"""The demo: a scratch project with a failing test, and a scripted model that fixes it."""

import shlex
import shutil
import sys
from pathlib import Path

from pygent.config.settings import Settings
from pygent.core.providers.base import Request
from pygent.events import Notice
from pygent.messages import ToolCall, ToolMessage
from pygent.runtime import Agent
from pygent.testing import ScriptedProvider, call

TASK = "The test of median() fails. Please fix it."
NOTICE = "Demo: the model is scripted. The tools, the approvals and the files, in a scratch folder, are real."
PLAN = ("See the test fail", "Fix median", "Run the tests again")
BUG = "    return ordered[middle]\n"
FIX = """\
    if len(ordered) % 2:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2
"""
FILES = {
    "stats.py": f"def median(values):\n    ordered = sorted(values)\n    middle = len(ordered) // 2\n{BUG}",
    "test_stats.py": """\
import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
""",
}


def demo_agent(folder: Path, delay: float = 0.03) -> Agent:
    """Fill a folder with the project, and make an agent for it that reads none of the user's config."""
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    tests = f"{python} -B -m unittest"
    settings = Settings.model_validate({"project": {"name": "demo", "test_command": tests}})
    settings.provenance.root = folder.resolve()
    provider = ScriptedProvider(
        ["I'll run the tests to see the failure.", _plan(0), call("shell", command=tests)],
        ["Now the code and its tests.", call("read_file", path="stats.py"), call("read_file", path="test_stats.py")],
        [
            "With an even count, `median` must average the **two** middle values.",
            _plan(1),
            call("edit_file", path="stats.py", old_string=BUG, new_string=FIX),
        ],
        ["The tests again, to check.", _plan(2), call("shell", command=tests)],
        [_plan(3)],
        _report,
        delay=delay,
    )
    provider.model = "scripted demo model"
    agent = Agent(settings, provider=provider)
    agent.emit(Notice(NOTICE, "warning"))
    return agent


def _plan(done: int) -> ToolCall:
    statuses = ["done"] * done + ["in_progress", "pending", "pending"]
    steps = [{"step": step, "status": status} for step, status in zip(PLAN, statuses, strict=False)]
    return call("update_plan", steps=steps)


def _report(request: Request) -> str:
    results = (message for message in reversed(request.messages) if isinstance(message, ToolMessage))
    last_run = next(result for result in results if result.name == "shell")
    if last_run.ok:
        return "Fixed `median` in `stats.py`, and both tests pass. Ctrl+D leaves the demo."
    return "The tests did not pass or did not run, so this is not done. Ctrl+D leaves the demo."
