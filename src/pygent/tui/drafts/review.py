"""The screen of `/diff` in a draft."""

from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from pygent.tui.drawing.canvas import count
from pygent.tui.screens.file_review import FileReview, ReviewedFile
from pygent.workspace.drafts.review import FileDiff


class DraftReview(FileReview):
    """Shows what applying a draft would bring. It returns true to apply it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "dismiss(True)", "Apply")]

    def __init__(self, draft_name: str, changes: list[FileDiff]) -> None:
        super().__init__("↑↓ file · PgUp PgDn scroll · Ctrl+S applies the draft · Esc goes back")
        self._heading = f"Draft {draft_name} · {count(len(changes), 'file')}"
        self._files = [ReviewedFile(letter, name, partial(str, diff)) for letter, name, diff in changes]

    def on_mount(self) -> None:
        """Show the first file."""
        self.show_files(self._heading, self._files)
