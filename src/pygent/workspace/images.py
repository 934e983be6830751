"""Detects images in the formats and sizes that models accept."""

import base64
import re

from pygent.errors import ToolError
from pygent.messages import Image

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64.
_KINDS = {rb"\x89PNG\r\n\x1a\n": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8[79]a": "gif", rb"(?s)RIFF....WEBP": "webp"}


def image_kind(data: bytes) -> str | None:
    """The image format of a file that starts with these bytes, if it is an image."""
    return next((kind for start, kind in _KINDS.items() if re.match(start, data)), None)


def as_image(data: bytes, name: str) -> Image | None:
    """The bytes as an `Image`, or None if they are not one. Raises a `ToolError` if it is too large."""
    if not (kind := image_kind(data)):
        return None
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is an image of over {MAX_IMAGE_BYTES:,} bytes. Make a smaller copy.")
    return Image(f"image/{kind}", base64.b64encode(data).decode())
