"""Remembers the theme that the user chose in the app."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from pygent.config.folders import state_folder
from pygent.config.private import atomic_write

if TYPE_CHECKING:
    from pygent.config.settings import Settings

VERSION = 1
FILE = "theme.json"


def wanted_theme(settings: "Settings") -> str:
    """The theme that was chosen last, unless the settings name another one than they did then."""
    with suppress(OSError, ValueError, RecursionError), (state_folder() / FILE).open("rb") as file:
        match json.loads(file.read(4096)):
            case {"version": version, "theme": str(theme), "configured": configured} if version == VERSION:
                if configured == settings.tui.theme and settings.provenance.origins.get("tui.theme") != "PYGENT_THEME":
                    return theme
    return settings.tui.theme


def save_theme(settings: "Settings", theme: str) -> None:
    """Remember a choice."""
    record = {"version": VERSION, "theme": theme, "configured": settings.tui.theme}
    atomic_write(state_folder() / FILE, json.dumps(record).encode())
