"""Notices that are shown only the first time, because the user may have no way or wish to remove their cause."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pygent.config.records import read_record, write_record
from pygent.errors import UsageError

RECORD = "shown.json"
MAX_REMEMBERED = 1000


def not_shown_before(root: Path, notices: Iterable[str]) -> list[str]:
    """Return the notices that this project has not shown yet, and remember them as shown."""
    new = {hashlib.sha256(notice.encode(errors="replace")).hexdigest()[:16]: notice for notice in notices}
    if new:
        with suppress(UsageError, OSError, TypeError):  # Without the record, they are shown again.
            shown = read_record(root, RECORD).get("notices", [])
            new = {digest: notice for digest, notice in new.items() if digest not in shown}
            if new:
                write_record(root, RECORD, {"notices": [*shown, *new][-MAX_REMEMBERED:]})
    return list(new.values())
