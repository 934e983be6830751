"""The decoder for all files. It detects the encoding, and can encode the text back to the same bytes."""

import codecs
import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pygent.errors import ToolError

BLOCK_BYTES = 1 << 20
SNIFFED_BYTES = 8000  # As in git, a NUL this early makes a file binary.
LEGACY_ENCODINGS = ("cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5hkscs")

# UTF-32 comes first, because its little-endian BOM starts with UTF-16's.
_BOMS = {"\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")}
_DECLARED = re.compile(rb"(?:.*\n)?[ \t]*(?:#|//|/\*|--|;|%|<\?xml).*?coding[:=][ \t\"']*([-\w.]+)")
_ASCII = "".join(map(chr, range(32, 127)))


class BinaryError(ToolError):
    """The bytes are not text."""


@dataclass(frozen=True)
class Decoded:
    """A file's text, with its line endings as they are.

    Attributes:
        text: Without the byte order mark. An invalid byte becomes a lone surrogate, so it can be written back.
        encoding: Python's name for it.
        bom: The byte order mark, if there is one.
    """

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """Encode text with this file's encoding and BOM, or raise a `ToolError` that names the encoding."""
        try:
            return self.bom + text.encode(self.encoding, _lossless_errors(self.encoding))
        except UnicodeEncodeError as error:
            name = "cp1252 (Windows-1252, or Latin-1)" if self.encoding == "cp1252" else self.encoding
            character = error.object[error.start]
            raise ToolError(
                f"The file's encoding is {name}, which cannot hold {character!r} (U+{ord(character):04X}). "
                "Use another character, or an escape sequence."
            ) from None


def decode(data: bytes) -> Decoded:
    """Read a whole file's bytes, such that `decoded.encode(decoded.text) == data`.

    Raises:
        BinaryError: They are not text.
    """
    encoding, bom = _detect(data, whole=True)
    with suppress(UnicodeError, ToolError):
        decoded = Decoded(data[len(bom) :].decode(encoding, _lossless_errors(encoding)), encoding, bom)
        if decoded.encode(decoded.text) == data:
            return decoded
    raise BinaryError(f"The file is not valid {encoding}, so it cannot be changed as text.")


def plain_text(data: bytes) -> str:
    """Decode bytes for reading only: invalid bytes are replaced, and line endings become line feeds."""
    encoding = "utf-8"
    bom = b""
    with suppress(BinaryError):
        encoding, bom = _detect(data, whole=True)
    return data[len(bom) :].decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def stream(path: Path | str) -> Iterator[str]:
    """Decode a regular file in chunks for display: invalid bytes are replaced, and line endings become line feeds.

    Raises:
        BinaryError: It is not text, or not a regular file.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise BinaryError("It is not a regular file.")
        size = min(max(status.st_size + 1, SNIFFED_BYTES), BLOCK_BYTES)
        data = os.read(descriptor, size)
        encoding, bom = _detect(data, whole=len(data) < size)
        characters = codecs.getincrementaldecoder(encoding)("replace")
        # In a file with line feeds, a lone carriage return does not end a line. grep and compilers count lines that
        # way.
        old_mac = b"\r" in data and b"\n" not in data
        decoder = io.IncrementalNewlineDecoder(characters, translate=old_mac)
        data = data[len(bom) :]
        while data:
            yield decoder.decode(data).replace("\r\n", "\n")
            data = os.read(descriptor, size)
        if rest := decoder.decode(b"", final=True):
            yield rest
    finally:
        os.close(descriptor)


def _lossless_errors(encoding: str) -> str:
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def _detect(data: bytes, *, whole: bool) -> tuple[str, bytes]:
    """The encoding and the byte order mark of a file that begins with these bytes."""
    for bom, encoding in _BOMS.items():
        if data.startswith(bom):
            return encoding, bom
    if b"\0" in (head := data[:SNIFFED_BYTES]):
        utf16 = _guess(head, ("utf-16-le", "utf-16-be"))
        # Almost any pair of bytes is some Chinese character, but real text also has spaces or line breaks.
        if utf16 and any(space.encode(utf16) in head for space in " \n"):
            return utf16, b""
        raise BinaryError("The file is binary, so it cannot be changed as text.")
    if data.isascii():
        return _declared(data) or "utf-8", b""
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data, final=whole)
    valid = len(text.encode("utf-8", "ignore").decode())
    bad = len(text) - valid
    good = valid - len(text.encode("ascii", "ignore"))
    # Text in another encoding is seldom valid UTF-8 by chance, so a file with a few stray bytes is still UTF-8.
    if bad and (declared := _declared(data)):
        return declared, b""
    if good >= bad:
        return "utf-8", b""
    # chardet takes a lone accent, as in "café", for Cyrillic. Words of other scripts have such bytes side by side.
    guess = _guess(data, LEGACY_ENCODINGS) if re.search(rb"[\x80-\xff]{2}", data) else None
    return guess or "cp1252", b""


def _guess(data: bytes, candidates: Sequence[str]) -> str | None:
    import chardet

    return chardet.detect(data, include_encodings=candidates, compat_names=False, no_match_encoding=None)["encoding"]


def _declared(data: bytes) -> str | None:
    """The encoding declared in the first two lines, as in Python and XML, if it is ASCII-compatible."""
    if b"coding" in (head := data[:300]) and (found := _DECLARED.match(head)):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(found[1].decode()).name
            if name != "ascii" and _ASCII.encode(name, "surrogateescape") == _ASCII.encode():
                return name
    return None
