"""Files and images that go with a message."""

import json
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pygent.errors import UsageError
from pygent.messages import Image
from pygent.workspace.images import MAX_IMAGE_BYTES, as_image
from pygent.workspace.text import BinaryError, decode

if TYPE_CHECKING:
    from pygent.workspace.paths import Workspace

MAX_TEXT = 200_000
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
_OPENING = re.compile(r'\n\n<attached path=("(?:[^"\\\n]|\\.)*")>\n')


def mention(name: str) -> str:
    """How a path is written in a message."""
    return f'@"{name}"' if " " in name else f"@{name}"


def mentioned(text: str) -> list[str]:
    """All that follows an "@" in a text. Not all of it need be a file."""
    return list(dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(text)))


def attach(names: Iterable[str], workspace: "Workspace") -> tuple[str, list[Image]]:
    """The text to append to a message, and its images. A name that is no file, such as a decorator's, is passed over.

    Raises:
        PygentError: A file is protected, is too large, or is neither text nor an image.
    """
    text, images = "", []
    for written in names:
        for name in dict.fromkeys((written, written.rstrip(".,;:!?)"))):
            if os.path.isfile(path := workspace.root / os.path.expanduser(name)):
                real = workspace.resolve(name)
                # The user chose a name in the project, and may not know where a link there leads.
                leaves = not name.startswith(("/", "~", "../")) and not real.is_relative_to(workspace.root)
                if leaves or not workspace.searchable(workspace.name(real)):
                    why = "leads out of the project" if leaves else "may hold secrets, or a rule protects it"
                    raise UsageError(f"{name} {why}. Name it without the @, and the model can ask to read it.")
                with path.open("rb") as file:
                    data = file.read(MAX_IMAGE_BYTES + 1)
                if image := as_image(data, name):
                    images.append(image)
                text += section(name, "(an image)" if image else _as_text(data, name))
                break
    return text, images


def section(name: str, content: str) -> str:
    """One attachment, as the model gets it."""
    return f"\n\n<attached path={json.dumps(name, ensure_ascii=False)}>\n{content}\n</attached>"


def without_attachments(text: str) -> tuple[str, list[str]]:
    """The words of a message, and the names of what was attached to it."""
    words, *rest = _OPENING.split(text) if text.endswith("\n</attached>") else [text]
    return words, [name[1:-1] for name in rest[::2]]


def _as_text(data: bytes, name: str) -> str:
    if len(data) > MAX_TEXT:
        raise UsageError(f"{name} is over {MAX_TEXT // 1000} kB. Name it without the @, and the model can read parts.")
    try:
        return decode(data).text.encode(errors="replace").decode()
    except BinaryError:
        raise UsageError(f"{name} is neither text nor a PNG, JPEG, GIF or WebP image. Name it without the @.") from None
