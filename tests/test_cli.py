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
