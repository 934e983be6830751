"""Imports litellm on first use, in a way that the program which owns the process can tune."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

# Without these, litellm downloads its price table and loads stray `.env` files.
OFFLINE_VARIABLES = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_MODE": "PRODUCTION"}
INHERITED_VARIABLES = {name: os.environ[name] for name in OFFLINE_VARIABLES if name in os.environ}


@contextmanager
def _offline_during_import() -> Iterator[None]:
    added = {name: value for name, value in OFFLINE_VARIABLES.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


# The context manager around the import. The default leaves a host program's process unchanged; `cli.py` replaces it.
import_context: Callable[[], AbstractContextManager[None]] = _offline_during_import


@cache
def import_litellm() -> Any:
    """Import litellm. This blocks for seconds."""
    with import_context():
        import litellm
        from litellm.anthropic_beta_headers_manager import reload_beta_headers_config

        reload_beta_headers_config()  # Otherwise litellm downloads this list at the first request to Claude.
    return litellm
