"""Pygent: a coding agent for the terminal that you can let run and always take back."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygent.config.settings import Settings
    from pygent.core.permissions.approval import ApprovalRequest, Decision
    from pygent.errors import PygentError
    from pygent.headless.console import console_approval
    from pygent.runtime import Agent

__version__ = "0.2.0"
__all__ = ["Agent", "ApprovalRequest", "Decision", "PygentError", "Settings", "console_approval"]

# These are imported on first use, so that `pygent --version` and `from pygent.tools import tool` stay fast.
_EXPORTED_FROM = {
    "Agent": "pygent.runtime",
    "ApprovalRequest": "pygent.core.permissions.approval",
    "Decision": "pygent.core.permissions.approval",
    "PygentError": "pygent.errors",
    "Settings": "pygent.config.settings",
    "console_approval": "pygent.headless.console",
}


def __getattr__(name: str) -> object:
    if name not in _EXPORTED_FROM:
        raise AttributeError(f"module 'pygent' has no attribute {name!r}")
    return getattr(import_module(_EXPORTED_FROM[name]), name)
