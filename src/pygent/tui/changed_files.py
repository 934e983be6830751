"""The files that the agent has changed, with their counts of added and removed lines."""

from collections.abc import Sequence

from pygent.config.settings import Settings
from pygent.tui.drawing.code import line_counts
from pygent.tui.drawing.sections import ROWS, ChangedFiles
from pygent.workspace.undo.history import History, RecordedChange
from pygent.workspace.undo.review import by_file, diff_of, letter


class FileDiffs:
    """Compares files, and remembers the counts. Its methods block."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._counts: dict[tuple[object, ...], tuple[int, int]] = {}

    def diff(self, changes: Sequence[RecordedChange]) -> str:
        """One file's diff."""
        return diff_of(History(self._settings).store.contents, changes)

    def counts(self, changes: Sequence[RecordedChange]) -> tuple[int, int]:
        """How many lines were added to one file, and how many removed."""
        key = tuple(recorded.change for recorded in changes)
        if key not in self._counts:
            self._counts[key] = line_counts(self.diff(changes))
        return self._counts[key]

    def section(self, changes: Sequence[RecordedChange]) -> ChangedFiles | None:
        """The side panel's list, which has the files that were changed last."""
        files = by_file(changes)
        newest_first = dict.fromkeys(recorded.change.name for recorded in reversed(changes))
        names = sorted([name for name in newest_first if name in files][:ROWS])
        rows = [(letter(files[name]), name, self.counts(files[name])) for name in names]
        return ChangedFiles(rows, len(files)) if files else None
