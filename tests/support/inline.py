"""The command line inside the test's process, for commands that need no pipes, terminal or signals of their own."""

import logging
import os
from io import StringIO
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from pygent.cli import main


def pygent(*args):
    """As `Project.cli`, without the cost of starting Python. Not for an async test."""
    logger, out, errors = logging.getLogger("pygent"), StringIO(), StringIO()
    level = logger.level
    with (
        open(os.devnull) as nothing,
        patch.multiple("sys", stdin=nothing, stdout=out, stderr=errors),
        patch.multiple(logger, handlers=[], propagate=logger.propagate),
        patch("gc.set_threshold"),
    ):
        with pytest.raises(SystemExit) as ended:
            main(list(args), "pygent")
        logger.setLevel(level)
        for handler in logger.handlers:
            handler.close()
    return CompletedProcess(args, ended.value.code, out.getvalue(), errors.getvalue())
