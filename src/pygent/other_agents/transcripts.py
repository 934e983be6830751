"""What the readers of other agents' saved sessions share."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pygent.errors import UsageError
from pygent.messages import Image, Json, Message

MAX_FILE_MB = 500
# What reading an entry of an unexpected shape raises.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError)
_IMAGE_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,([\w+/=]+)", re.ASCII)


@dataclass
class Transcript:
    """Another agent's conversation, with that agent's names for tools.

    Attributes:
        summary: The latest summary that the agent made to save context, if it can be read.
        summarised: How many messages the summary stands for.
        skipped: How many entries or parts of messages could not be read.
    """

    messages: list[Message] = field(default_factory=list)
    title: str = ""
    summary: str = ""
    summarised: int = 0
    skipped: int = 0

    def content(self, blocks: object) -> tuple[str, tuple[Image, ...]]:
        """Return the text and the images in a message's content, which is a string or a list of blocks."""
        texts = []
        images = []
        for block in blocks if isinstance(blocks, list) else [blocks or ""]:
            match block:
                case str(text) | {"text": str(text)}:
                    texts.append(text)
                case {"tool_name": str(name)}:
                    texts.append(name)
                case {"source": {"media_type": kind, "data": data}} if image := _image(f"data:{kind};base64,{data}"):
                    images.append(image)
                case {"image_url": str(url)} if image := _image(url):
                    images.append(image)
                case _:
                    self.skipped += 1
        return "\n".join(texts), tuple(images)


@dataclass(frozen=True)
class SessionSource:
    """An agent whose sessions can be imported.

    Attributes:
        name: The agent, as it is shown.
        files: Returns the file of each session that was started in a project, by the session's id.
        entries: Returns the entries of a session's file.
        read: Makes a conversation from entries.
    """

    name: str
    files: Callable[[Path], dict[str, Path]]
    entries: Callable[[Path], Iterator[Json]]
    read: Callable[[Iterable[Json]], Transcript]


def read_entries(path: Path) -> Iterator[Json]:
    """Yield the object on each line of a file. A damaged line yields an empty one.

    Raises:
        UsageError: The file is too large.
    """
    if path.stat().st_size > MAX_FILE_MB * 2**20:
        raise UsageError(f"{path} is larger than {MAX_FILE_MB} MB, the most that can be imported.")
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    with path.open(encoding=encoding, errors="replace") as lines:
        for line in filter(str.strip, lines):
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            yield entry if isinstance(entry, dict) else {}


def is_in_project(folder: object, root: Path) -> bool:
    """Return whether the folder that a session was started in belongs to a project."""
    return isinstance(folder, str) and Path(folder).is_absolute() and Path(folder).resolve().is_relative_to(root)


def _image(url: str) -> Image | None:
    return Image(found[1], found[2]) if (found := _IMAGE_URL.fullmatch(url)) else None
