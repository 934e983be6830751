"""The log file in the state folder. Only the command line starts it, since a library should add no handlers."""

import logging
from contextlib import suppress
from functools import reduce
from logging.handlers import RotatingFileHandler
from pathlib import Path

from pygent.config.folders import state_folder
from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.messages import printable

MAX_BYTES = 2_000_000
OLDER_FILES = 3
MAX_RECORD = 10_000

_loaded: list[Settings] = []  # One process can serve several projects, each with secrets of its own.


def log_file() -> Path:
    """The path of the log file."""
    return state_folder() / "logs" / "pygent.log"


def start_log(settings: Settings) -> None:
    """Start logging at the configured level, with the secrets of these settings redacted."""
    _loaded.append(settings)
    logger = logging.getLogger("pygent")
    logger.propagate = False
    for earlier in logger.handlers:
        earlier.close()
    logger.handlers = [logging.NullHandler()]
    if settings.debug.log_level != "off":
        logger.setLevel(settings.debug.log_level.upper())
        with suppress(OSError):  # The run continues without a log. `pygent doctor` reports the folder's problem.
            logger.addHandler(_LogFile())


class _LogFile(RotatingFileHandler):
    def __init__(self) -> None:
        (path := log_file()).parent.mkdir(mode=0o700, exist_ok=True)
        super().__init__(path, maxBytes=MAX_BYTES, backupCount=OLDER_FILES, encoding="utf-8", delay=True)
        self.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"))

    def format(self, record: logging.LogRecord) -> str:
        # Redact before the final truncation, which could leave half of a key. Indent continuation lines, so that logged
        # text cannot look like a new record.
        text = reduce(redact, _loaded, super().format(record)[: 4 * MAX_RECORD])[:MAX_RECORD]
        return printable(text).rstrip().replace("\n", "\n    ")

    def handleError(self, record: logging.LogRecord) -> None:
        """Drop the record. By default, a full disk would print tracebacks over the app."""
