"""Reads the small text files that people write by hand, however their editor saved them."""

import codecs
import re
import tomllib
from pathlib import Path

from pygent.errors import UsageError
from pygent.messages import Json

MAX_BYTES = 1_000_000


def read_text(path: Path) -> str:
    """The text of a config or prompt file, with Unix line endings.

    Raises:
        UsageError: It cannot be read, or is too large.
    """
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path}: larger than {MAX_BYTES:,} bytes. Shorten it.")
    return decode(data)


def decode(data: bytes) -> str:
    """Text from UTF-8 with or without a BOM, UTF-16 with one, or Windows-1252, with Unix line endings."""
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str, name: str) -> Json:
    """Parse TOML.

    Raises:
        UsageError: It is broken. The message has the file's name and the line.
    """
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        line = found[1] if (found := re.match(r"line (\d+)", place)) else len(text.splitlines())
        raise UsageError(f"{name}, line {line}: {problem}. Check the quotes and brackets there.") from None
