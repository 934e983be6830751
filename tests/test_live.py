"""The whole path with a real model, on a real code base. docs/contributing.md says how to run it."""

import os
import shutil
from pathlib import Path

import click
import pytest

from tests.support.terminal import Terminal

TIMEOUT = 900  # Seconds: on a CPU, the first token can take minutes.


@pytest.mark.skipif("LIVE_OLLAMA_HOST" not in os.environ, reason="set LIVE_OLLAMA_HOST to try a real model")
def test_a_real_model_makes_a_file_and_the_session_resumes(project, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", os.environ["LIVE_OLLAMA_HOST"])
    shutil.copytree(Path(click.__file__).parent, project.root / "click", ignore=shutil.ignore_patterns("__pycache__"))
    project.git("init", "-q")
    with Terminal(project.root) as terminal:
        terminal.expect("from Ollama")
        terminal.submit("Create a file named hello.txt containing the word hello.")
        terminal.expect("y approve", TIMEOUT)
        # A small model may guess a path outside the project, which is HIGH and must not be approved.
        assert "create_file · MEDIUM risk" in terminal.screen(), terminal.screen()
        terminal.approve("hello.txt (new file)")
        terminal.expect("✓ create_file")
        print(terminal.screen())
        terminal.press("C-d")
        terminal.expect("exit-status-0")
    assert project.read("hello.txt").strip().lower() == b"hello"
    with Terminal(project.root, "--continue") as terminal:
        terminal.expect("Create a file named hello.txt")
        terminal.expect("✓ create_file")
