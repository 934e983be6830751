"""What `pygent login` stores besides API keys: the chosen model, the user's own servers and ChatGPT's tokens."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from pygent.config.folders import config_folder
from pygent.config.private import atomic_write, wait_for_lock
from pygent.config.reading import read_text
from pygent.errors import UsageError

LOCK_TIMEOUT = 60


class ChatGPTLogin(BaseModel, defer_build=True):
    """A ChatGPT account. The ids are kept after sign-out, because OpenAI requires them at the next sign-in."""

    host_id: str = ""
    client_id: str = ""
    email: str = ""
    access_token: str = ""
    refresh_token: str = ""
    expires_at: float = 0


class ServerLogin(BaseModel, defer_build=True):
    """An OpenAI-compatible server."""

    base_url: str
    api_key: str | None = None


class Logins(BaseModel, defer_build=True):
    """The content of `logins.json`. `model` is used when the config names no model."""

    version: Literal[1] = 1
    model: str | None = None
    servers: dict[str, ServerLogin] = {}
    chatgpt: ChatGPTLogin | None = None


def logins_file() -> Path:
    """The path of the file that stores logins."""
    return config_folder() / "logins.json"


def read_logins() -> Logins | None:
    """The stored logins, or None if there are none.

    Raises:
        UsageError: The file is damaged, or was written by a newer pygent.
    """
    path = logins_file()
    if not path.is_file():
        return None
    try:
        return Logins.model_validate(json.loads(read_text(path)))
    except (ValueError, RecursionError):
        raise UsageError(
            f"{path}: damaged, or written by a newer pygent. Upgrade pygent, or delete it and run `pygent login`."
        ) from None


@contextmanager
def edit_logins() -> Iterator[Logins]:
    """Read the logins, and save them afterwards, under a lock that all pygent processes share. This blocks."""
    path = logins_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    with wait_for_lock(path.with_suffix(".lock"), LOCK_TIMEOUT):
        logins = read_logins() or Logins()
        yield logins
        atomic_write(path, logins.model_dump_json(indent=2).encode())
