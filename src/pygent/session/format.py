"""The formats of a session: JSON Lines for storage, one JSON document for export, and Markdown for reading."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO

from pydantic import TypeAdapter

from pygent.errors import UsageError
from pygent.messages import AssistantMessage, Json, Message, ToolMessage, UserMessage, fenced
from pygent.session.models import FORMAT_VERSION, Entry, Header, Session, opening_words

DOCUMENT = "pygent-session"
ID = re.compile(r"\w[\w-]{0,63}", re.ASCII)
MAX_LINE_MB = 200


def encode(item: Entry | Header) -> bytes:
    """Encode an entry or a header as ASCII JSON, so that no character in a message can break the line."""
    return json.dumps(item if isinstance(item, Entry) else {"type": "header", **vars(item)}, default=vars).encode()


def decode(line: bytes) -> Entry | None:
    """The entry on a line, or None if the line is damaged."""
    with suppress(ValueError, RecursionError):
        return _entry_type().validate_python(json.loads(line))
    return None


def read_lines(file: BinaryIO) -> Iterator[bytes]:
    """The lines of a stored session. Raises a `UsageError` at one that is too long to be an entry."""
    while line := file.readline(MAX_LINE_MB * 2**20 + 1):
        if len(line) > MAX_LINE_MB * 2**20:
            raise UsageError(f"{file.name} has a line of more than {MAX_LINE_MB} MB. Remove that line, or the file.")
        yield line


def from_lines(session_id: str, lines: Iterable[bytes]) -> Session:
    """A session from its header and entries, with a notice if some are damaged.

    Raises:
        UsageError: The session has a newer format.
    """
    header = None
    entries = list[Entry]()
    damaged = list[str]()
    for number, line in enumerate(lines, 1):
        if not header and not entries and (header := _header_on(line, session_id)):
            continue
        if entry := decode(line):
            entries.append(entry)
        elif line.strip():
            damaged.append(str(number))
    session = Session(header or Header(session_id), entries)
    if damaged:
        numbers = ", ".join(damaged[:5]) + (", …" if len(damaged) > 5 else "")
        where = f"lines {numbers}" if len(damaged) > 1 else f"line {numbers}"
        session.notices.append(f"Session {session_id} is damaged at {where}. The rest of it was read.")
    return session


def title_in(lines: Iterable[bytes]) -> str:
    """The start of the first user message in a stored session. Later lines are not read."""
    try:
        return _first_words(lines)
    except UsageError:
        return "(too large to open)"


def _first_words(lines: Iterable[bytes]) -> str:
    for line in lines:
        # The line is not validated, because building the validator takes longer than listing a thousand sessions.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            stored = json.loads(line)
            if stored["type"] == "header" and stored["version"] > FORMAT_VERSION:
                return "(written by a newer pygent)"
            if (message := stored["message"])["role"] == "user" and not message.get("automatic"):
                return opening_words(UserMessage(message["text"]))
    return ""


def to_document(session: Session) -> Json:
    """The whole session as plain JSON values."""
    entries = [json.loads(encode(entry)) for entry in session.entries]
    return {"format": DOCUMENT, **vars(session.header), "title": session.title, "entries": entries}


def from_document(document: Any) -> Session:
    """Build an in-memory session from the output of `to_document`.

    Raises:
        UsageError: The document is not a session, is damaged, or has a newer format.
    """
    if not isinstance(document, dict) or document.get("format") != DOCUMENT:
        raise UsageError("This is not a pygent session. `pygent sessions export ID` writes one.")
    header = _header(document, str(document.get("id")))
    if not header or not isinstance(document.get("entries"), list):
        raise UsageError('The session lacks a valid "version", "created" or "entries". Export it again.')
    entries = []
    for number, stored in enumerate(document["entries"], 1):
        try:
            entries.append(_entry_type().validate_python(stored))
        except ValueError:
            raise UsageError(f"Entry {number} of the session is damaged. Fix or remove it, or export again.") from None
    session = Session(header if ID.fullmatch(header.id) else replace(header, id=Header().id), entries)
    session.title = str(document.get("title") or "")
    return session


def to_markdown(session: Session) -> str:
    """The conversation for a person to read."""
    blocks = [block for message in session.messages for block in _blocks(message)]
    return "\n\n".join([f"# {session.title or f'Session {session.id}'}", *blocks]) + "\n"


def _blocks(message: Message) -> Iterator[str]:
    match message:
        case UserMessage():
            yield from ("## Note from pygent" if message.automatic else "## User", message.text)
        case AssistantMessage():
            yield from filter(None, ("## Assistant", message.text))
            for call in message.tool_calls:
                yield from (f"Call to {call.name}:", fenced(json.dumps(call.arguments, ensure_ascii=False), "json"))
        case ToolMessage():
            yield from (
                f"{'Result' if message.ok else 'Failure'} of {message.name}:",
                fenced(message.text.rstrip(), "text"),
            )


@cache
def _entry_type() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)


def _header_on(line: bytes, session_id: str) -> Header | None:
    with suppress(ValueError, RecursionError):
        if isinstance(stored := json.loads(line), dict):
            return _header(stored, session_id)
    return None


def _header(stored: Json, session_id: str) -> Header | None:
    version = stored.get("version")
    created = stored.get("created")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(f"Session {session_id} was written by a newer pygent (format {version}). Upgrade to open it.")
    return Header(session_id, created) if version == FORMAT_VERSION and isinstance(created, int | float) else None
