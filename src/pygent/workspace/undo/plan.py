"""What an undo or a redo will do, and the rule that all of it follows: restore only what is as the agent left it."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pygent.workspace.undo.states import Change, State, Step

EDITED = "changed since"
EDITED_BETWEEN = "restored only as far as your own edit"
UNSURE = "changed during or after a crash, perhaps by you"
DAMAGED = "its stored content is missing or damaged"


class Move(NamedTuple):
    """A rename. `displaces` is a file or symlink in its way, which is removed first."""

    source: str
    destination: str
    is_folder: bool
    displaces: tuple[str, State] | None = None

    def apply_to(self, name: str) -> str:
        """Return a path's name after this move."""
        is_moved = name == self.source or name.startswith(f"{self.source}/")
        return self.destination + name[len(self.source) :] if is_moved else name

    def apply_to_all(self, states: dict[str, State]) -> None:
        """Change a table of paths as this move changes the disk."""
        if self.displaces:
            states.pop(self.displaces[0], None)
        for name in list(states) if self.is_folder else [self.source]:
            if (moved := self.apply_to(name)) != name:
                states[moved] = states.pop(name)


@dataclass
class Plan:
    """The changes to make, and for everything else the reason why not. Afterwards, it holds those that were made.

    Attributes:
        present: The paths that exist beforehand.
        moves: The renames, which come first.
        writes: The changes to paths, by their names after the renames.
        others: The changes to git and to snapshots.
        kept: What may hold the user's work, or must stay for another reason.
        uncovered: What undo has no copy of, by its display name.
        failed: What could not be restored.
        in_command: The names that changed while a command ran.
        has_lost_files: Whether some file cannot be brought back.
        notes: Advice for the user.
    """

    present: dict[str, State] = field(default_factory=dict)
    moves: list[Move] = field(default_factory=list)
    writes: list[Change] = field(default_factory=list)
    others: list[Change] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    uncovered: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    in_command: set[str] = field(default_factory=set)
    has_lost_files: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def changes(self) -> list[Change]:
        """The overall change of each name, as the journal records it."""
        moved = dict(self.present)
        for move in self.moves:
            move.apply_to_all(moved)
        final = {**moved, **{name: after for name, _, after in self.writes}}
        changes = (Change(name, self.present.get(name), final.get(name)) for name in sorted({*self.present, *final}))
        return [change for change in changes if change.before != change.after] + self.others


def follow(
    chain: Sequence[Step],
    present: State | None,
    *,
    force: bool,
    trust: bool = False,
    is_same: Callable[[State | None, State | None], bool] = operator.eq,
) -> tuple[State | None, str]:
    """Follow one name's changes back from its present state, for as long as they are contiguous.

    Args:
        chain: Its changes, oldest first.
        present: Its state now.
        force: Whether to go on past somebody else's change.
        trust: Whether to count the changes that were found after a crash as the agent's.
        is_same: Whether a state is the one that the agent left.

    Returns:
        The state to restore, and why it is not the earliest, if it is not.
    """
    state = present
    if present == chain[0].change.before:
        return present, ""
    for change, sure, _ in reversed(chain):
        if state == change.before:
            continue
        if not force and not (is_same(state, change.after) and (sure or trust or not change.after)):
            return state, EDITED_BETWEEN if state != present else EDITED if sure or trust else UNSURE
        state = change.before
    return state, ""
