"""Reads the small text files that people write by hand, however their editor saved them."""

import re
import tomllib
from pathlib import Path

from pygent.config.text import plain_text
from pygent.errors import UsageError
from pygent.messages import Json

MAX_BYTES = 1_000_000


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a config or prompt file, with Unix line endings.

    Raises:
        UsageError: It cannot be read, or is too large.
    """
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"{path}: larger than {limit:,} bytes. Shorten it.")
    return plain_text(data)


def parse_toml(text: str, name: str) -> Json:
    """Parse TOML.

    Raises:
        UsageError: The TOML is invalid. The message has the file's name and the line.
    """
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(text.splitlines())
        raise UsageError(f"{name}, line {line}: {problem}. {advice(text, line, 'quotes and brackets')}") from None


def advice(text: str, line: int, suspects: str) -> str:
    """A hint for a line that cannot be parsed. Text pasted from a web page has errors that are hard to see."""
    row = "".join(text.split("\n")[line - 1 : line])
    if "\xa0" in row:
        return "The line has a no-break space. Type a plain one."
    if re.search("[\u2018\u2019\u201c\u201d]", row):
        return "The line has curly quotes. Type straight ones."
    return f"Check the {suspects} there."
