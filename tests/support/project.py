"""A scratch project, and the ways to run pygent in it."""

import asyncio
import os
import shutil
import subprocess
import sys
import time

import pytest

from pygent import Agent, Settings
from pygent.events import ToolFinished
from pygent.testing import ScriptedProvider

PYGENT = [sys.executable, "-P", "-m", "pygent"]


def require(program):
    """Skip the test if a system program is missing, except in CI, where that is a failure."""
    if program == "bwrap" and sys.platform != "linux":
        pytest.skip("bubblewrap is for Linux")
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited condition never held"
        await asyncio.sleep(0.01)


class Run:
    """What one turn did."""

    def __init__(self, events, requests):
        self.events, self.requests, self.result = events, requests, events[-1]
        self.results = [event for event in events if isinstance(event, ToolFinished)]
        self.oks = [result.ok for result in self.results]
        self.outputs = [result.output for result in self.results]


class Project:
    def __init__(self, root, home):
        self.root, self.home = root, home

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_bytes()

    def user_config(self, text):
        return self.write(self.home / ".config/pygent/config.toml", text)

    def git(self, *args):
        require("git")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True)

    def agent(self, *steps, mode="unrestricted", config=None, **options):
        """An agent with a scripted model. `config` holds sections of settings."""
        sections = dict(config or {})
        sections["permissions"] = ({"mode": mode} if mode else {}) | sections.get("permissions", {})
        return Agent(Settings.load(self.root, **sections), provider=ScriptedProvider(*steps), **options)

    async def run(self, *steps, task="Do the task.", **options):
        provider = (agent := self.agent(*steps, **options)).parts.provider
        async with agent:
            return Run([event async for event in agent.stream(task)], provider.requests)

    def cli(self, *args, **options):
        """Run the real command. A traceback is always a failure."""
        options = {"cwd": self.root} | ({} if "input" in options else {"stdin": subprocess.DEVNULL}) | options
        done = subprocess.run([*PYGENT, *args], capture_output=True, text=True, timeout=120, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done
