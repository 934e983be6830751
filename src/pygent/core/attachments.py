"""Files, folders, images and command output that are attached to a user's message. Every front end uses this module."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pygent.config.secrets import redact
from pygent.config.settings import Settings
from pygent.config.text import BinaryError, decode, stream
from pygent.errors import UsageError
from pygent.messages import Image, attachment_section
from pygent.workspace.images import MAX_IMAGE_BYTES, as_image
from pygent.workspace.listing import list_files
from pygent.workspace.paths import Workspace
from pygent.workspace.spill import shorten

MAX_TEXT = 200_000
MAX_OUTPUT = 10_000
MAX_LISTED = 300
MAX_RANGE_BYTES = 16 << 20
_RANGE = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?")  # A column, as in "a.py:10:4", is ignored.


@dataclass(frozen=True)
class Attachment:
    """A file, some lines of one, a folder, an image, or the output of a command that the user ran.

    Attributes:
        name: Its path, as the user wrote it. It may end in ":10-20" or "#L10-20". It is empty for a pasted image.
        content: The content, if the front end has it. With None, the file is read from disk, or skipped if missing.
        is_output: Whether `name` is a command line, and `content` its output.
    """

    name: str
    content: str | Image | None = None
    is_output: bool = False


@dataclass(frozen=True)
class Mention:
    """A file or folder that exists, with a first and a last line if only those are wanted."""

    path: str
    lines: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.lines[0]}-{self.lines[1]}" if self.lines else self.path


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
        if attachment.is_output:
            text += _output_section(name, str(content), settings)
            continue
        if content is None:
            mention = find_mention(name, workspace.root)
            if not mention:  # A word after "@" need not be a file: it may be a decorator.
                continue
            _check_readable(mention.path, workspace, was_read_by_user=False)
            name = str(mention)
            content = _read(mention, workspace, settings)
        elif name:
            _check_readable(name, workspace, was_read_by_user=True)
        _check_size(name, content)
        if isinstance(content, Image):
            images.append(content)
        if name:
            text += attachment_section(name, "(an image)" if isinstance(content, Image) else redact(content, settings))
    return text, images


def find_mention(written: str, root: Path) -> Mention | None:
    """Return what a word after "@" names, if anything, ignoring punctuation that follows it in a sentence."""
    for name in (written, written.rstrip(".,;:!?)")):
        path = root / os.path.expanduser(name)
        if os.path.isfile(path) or (name.strip(".") and os.path.isdir(path)):
            return Mention(name)
        if (found := _RANGE.fullmatch(name)) and os.path.isfile(root / os.path.expanduser(found[1])):
            ends = int(found[2]), int(found[3] or found[2])
            return Mention(found[1], (max(min(ends), 1), max(*ends, 1)))
    return None


def _output_section(line: str, output: str, settings: Settings) -> str:
    text = redact(f"The user ran this command.\n$ {line}\n{output}", settings).encode(errors="replace").decode()
    shown = shorten(text, MAX_OUTPUT, settings.root) if len(text) > MAX_OUTPUT else text
    return attachment_section(f"!{' '.join(redact(line, settings).split())[:80]}", shown)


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


def _read(mention: Mention, workspace: Workspace, settings: Settings) -> str | Image:
    name = mention.path
    path = workspace.resolve(name)
    if path.is_dir():
        return _listing(name, workspace)
    try:
        if mention.lines:
            return _read_lines(name, path, mention.lines, settings)
        with path.open("rb") as file:
            data = file.read(MAX_IMAGE_BYTES + 1)
        # One character may take four bytes, so this much is enough to tell that a text is too long.
        return as_image(data, name) or decode(data[: 4 * MAX_TEXT + 8]).text.encode(errors="replace").decode()
    except BinaryError:
        kinds = "not text" if mention.lines else "neither text nor a PNG, JPEG, GIF or WebP image"
        raise UsageError(f"{name} is {kinds}. Name it without the @.") from None


def _read_lines(name: str, path: Path, wanted: tuple[int, int], settings: Settings) -> str:
    if path.stat().st_size > MAX_RANGE_BYTES:
        raise UsageError(
            f"{name} is over {MAX_RANGE_BYTES >> 20} MB. Name it without the @, and the model can read parts."
        )
    # Redact before cutting: without its first line, a private key would not be recognised.
    lines = redact("".join(stream(path)), settings).removesuffix("\n").split("\n")
    first, last = wanted
    if first > len(lines):
        raise UsageError(f"{name} ends at line {len(lines):,}, so it has no line {first:,}.")
    return "\n".join(lines[first - 1 : last])


def _listing(name: str, workspace: Workspace) -> str:
    """A folder's files by name. If there are too many, those nearest the top are kept."""
    names = list_files(workspace, name)
    shown = sorted(sorted(names, key=lambda file: file.count("/"))[:MAX_LISTED])
    rest = [f"[{len(names) - MAX_LISTED:,} more files.]"] if len(names) > MAX_LISTED else []
    return "\n".join([*shown, *rest]).encode(errors="replace").decode() or "[No files, or only ignored ones.]"


def _check_size(name: str, content: str | Image) -> None:
    if isinstance(content, Image) and len(content.data) > MAX_IMAGE_BYTES * 4 // 3:
        raise UsageError(f"{name or 'The image'} is over {MAX_IMAGE_BYTES:,} bytes. Attach a smaller copy.")
    if isinstance(content, str) and len(content) > MAX_TEXT:
        raise UsageError(
            f"{name} is over {MAX_TEXT // 1000} kB. Attach some lines, as in @FILE:1-200, or name it without the @."
        )
