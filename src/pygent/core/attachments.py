"""Files and images that are attached to a user's message. Every front end uses this module."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.config.text import BinaryError, decode
from pygent.errors import UsageError
from pygent.messages import Image, attachment_section
from pygent.workspace.images import MAX_IMAGE_BYTES, as_image
from pygent.workspace.paths import Workspace

MAX_TEXT = 200_000


@dataclass(frozen=True)
class Attachment:
    """A file or an image.

    Attributes:
        name: Its path, as the user wrote it. It is empty for a pasted image.
        content: The content, if the front end has it. With None, the file is read from disk, or skipped if missing.
    """

    name: str
    content: str | Image | None = None


def attach(attachments: Iterable[Attachment], workspace: Workspace, settings: Settings) -> tuple[str, list[Image]]:
    """Return the text to append to a message, with its secrets redacted, and the message's images.

    Raises:
        PygentError: A file is protected, is too large, or is neither text nor an image.
    """
    text = ""
    images = []
    for attachment in attachments:
        name = attachment.name
        content = attachment.content
        if content is None:
            name = _existing_name(name, workspace)
            if not name:  # A word after "@" need not be a file: it may be a decorator.
                continue
        if name:
            _check_readable(name, workspace, was_read_by_user=content is not None)
        content = _read(name, workspace) if content is None else content
        _check_size(name, content)
        if isinstance(content, Image):
            images.append(content)
        if name:
            text += attachment_section(name, "(an image)" if isinstance(content, Image) else redact(content, settings))
    return text, images


def _existing_name(written: str, workspace: Workspace) -> str:
    """Return the name of the file that was meant, ignoring punctuation that follows it in a sentence."""
    names = (written, written.rstrip(".,;:!?)"))
    return next((name for name in names if os.path.isfile(workspace.root / os.path.expanduser(name))), "")


def _check_readable(name: str, workspace: Workspace, *, was_read_by_user: bool) -> None:
    real_path = workspace.resolve(name)
    # The user chose a name in the project, and may not know where a symlink there leads.
    looks_inside = not (was_read_by_user or name.startswith(("/", "~", "../")))
    if looks_inside and not real_path.is_relative_to(workspace.root):
        problem = "leads out of the project"
    elif not workspace.searchable(workspace.name(real_path)):
        problem = "may hold secrets, or a rule protects it"
    else:
        return
    raise UsageError(f"{name} {problem}. Name it without attaching it, and the model can ask to read it.")


def _read(name: str, workspace: Workspace) -> str | Image:
    with workspace.resolve(name).open("rb") as file:
        data = file.read(MAX_IMAGE_BYTES + 1)
    try:
        # One character may take four bytes, so this much is enough to tell that a text is too long.
        return as_image(data, name) or decode(data[: 4 * MAX_TEXT + 8]).text.encode(errors="replace").decode()
    except BinaryError:
        raise UsageError(f"{name} is neither text nor a PNG, JPEG, GIF or WebP image. Name it without the @.") from None


def _check_size(name: str, content: str | Image) -> None:
    if isinstance(content, Image) and len(content.data) > MAX_IMAGE_BYTES * 4 // 3:
        raise UsageError(f"{name or 'The image'} is over {MAX_IMAGE_BYTES:,} bytes. Attach a smaller copy.")
    if isinstance(content, str) and len(content) > MAX_TEXT:
        raise UsageError(
            f"{name} is over {MAX_TEXT // 1000} kB. Name it without attaching it, and the model can read parts."
        )
