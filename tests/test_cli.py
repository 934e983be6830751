import os

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"), [("se", "sessions"), ("sessions f", "fork"), ("--ver", "--version"), ("--mode e", "edits")]
)
def test_the_shell_completes_commands_flags_and_modes(project, typed, offered):
    asking = {
        "_PYGENT_COMPLETE": "bash_complete",
        "COMP_WORDS": f"pygent {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert project.cli(env=os.environ | asking).stdout == f"plain,{offered}\n"


@pytest.mark.parametrize("words", [["--help"], ["undo"], ["-p", "hi"]])
def test_native_windows_is_told_to_use_wsl(project, tmp_path, words):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['fcntl'] = sys.modules['termios'] = None\n")
    done = project.cli(*words, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "Use WSL" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
