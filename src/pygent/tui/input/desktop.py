"""The user's own programs: their editor, their clipboard and their terminal's notifications."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from pygent.config.text import plain_text
from pygent.errors import UsageError
from pygent.messages import Image, printable
from pygent.workspace.images import as_image

_PASTE_IMAGE = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
    ("osascript", "-e", "the clipboard as «class PNGf»"),
)
_COPY = (("pbcopy",), ("wl-copy",), ("xclip", "-selection", "clipboard"))
CLIPBOARD_TIMEOUT = 5


def edit_in_editor(text: str) -> str:
    """Let the user edit a text in `$VISUAL` or `$EDITOR`. The caller must have released the terminal."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="pygent-") as folder:
        path = Path(folder, "message.md")
        path.write_bytes(text.encode(errors="replace"))
        if status := subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode:
            raise UsageError(
                f"{editor} ended with status {status}, so your message is unchanged. $EDITOR picks another."
            )
        return plain_text(path.read_bytes()).rstrip("\n")


def clipboard_image() -> Image:
    """The image on the clipboard, or a `UsageError` that says why there is none."""
    if not (readers := [argv for argv in _PASTE_IMAGE if shutil.which(argv[0])]):
        raise UsageError("Pasting an image needs wl-paste or xclip. You can attach a file with @ instead.")
    for argv in readers:
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            data = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=CLIPBOARD_TIMEOUT).stdout
            if argv[0] == "osascript":
                data = bytes.fromhex(data.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
            if image := as_image(data, "The clipboard's content"):
                return image
    raise UsageError("The clipboard holds no image. For text, use the terminal's own paste key.")


def copy(text: str) -> None:
    """Put text on the clipboard with the system's program, for terminals that do not take it themselves."""
    data = text.encode(errors="replace")
    quiet = subprocess.DEVNULL
    for argv in _COPY:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(argv, input=data, stdout=quiet, stderr=quiet, timeout=CLIPBOARD_TIMEOUT, check=True)
            return


def notification(text: str) -> str:
    """The escape sequence (OSC 9) that asks the terminal for a desktop notification."""
    sequence = f"\x1b]9;pygent: {' '.join(printable(text[:200]).split())}\x07"
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if os.environ.get("TMUX") else sequence
