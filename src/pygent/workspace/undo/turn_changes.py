"""Adds up the changes of one turn's calls, for its result and its closing line."""

from collections.abc import Sequence

from pygent.messages import some_of
from pygent.workspace.undo.journal import CallRecord
from pygent.workspace.undo.states import CHECKOUT, Change, State, gap_in, kind_of

MOST_PHRASES = 3


class TurnChanges:
    """What differs from the start of a turn.

    Attributes:
        at_start: The earlier state of everything that the turn has changed.
        files: The files that differ from that now.
    """

    def __init__(self) -> None:
        self.at_start: dict[str, State | None] = {}
        self.files: set[str] = set()
        self._phrases: dict[str, str] = {}
        self._lost: list[str] = []

    def add(self, call: CallRecord) -> set[str]:
        """Add a call, and return the files that it changed."""
        touched = set()
        for change in call.changes:
            name, before, after = change
            start = self.at_start.setdefault(name, before)
            if not change.of_path:
                phrase = call.texts.get(name, f"changed {change.shown}").partition("\n")[0]
                self._phrases[name] = "" if start == after or gap_in(after) else phrase
            elif not change.of_folder and not name.startswith(".pygent/"):
                touched.add(name)
                if start == after or {kind_of(start), kind_of(after)} <= {"", "folder"}:
                    self.files.discard(name)
                else:
                    self.files.add(name)
        self._lost += [name for names in losses(call.changes).values() for name in names]
        return touched

    def notes(self) -> list[str]:
        """The turn's git work, changed snapshots and losses, as parts of the closing line."""
        # What happened to a branch says more than where HEAD went.
        names = sorted(self._phrases, key=lambda name: (name.endswith(CHECKOUT), name))
        phrases = [self._phrases[name] for name in names if self._phrases[name]]
        lost = list(dict.fromkeys(self._lost))
        notes = [some_of(phrases, MOST_PHRASES), lost and f"undo does not cover {some_of(lost, MOST_PHRASES)}"]
        return [note for note in notes if note]


def losses(changes: Sequence[Change]) -> dict[str, list[str]]:
    """Return, by reason, the display names of what a call changed for good. What it only renamed is not lost."""
    present = {(state.identity or state.content, state.content) for _, _, state in changes if state}
    found: dict[str, list[str]] = {}
    for change in changes:
        _, before, after = change
        if after and after.gap in ("git", "unsaved") and after.kind != "excluded":
            reason = after.note.rstrip(".") or gap_in(after)
        elif before and before.gap not in ("", "regenerable", "special"):
            reason = "" if (before.identity or before.content, before.content) in present else gap_in(before)
        else:
            reason = ""
        if reason:
            found.setdefault(reason, []).append(change.shown)
    return found
