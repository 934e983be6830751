"""Plans which paths can be restored, and restores them."""

import errno
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pygent.config.private import open_private, write_all
from pygent.errors import explain
from pygent.session.models import new_id
from pygent.workspace.undo.states import Change, State, gap_in, kind_of
from pygent.workspace.undo.store import UndoStore

EDITED = "changed since"
EDITED_BETWEEN = "restored only as far as your own edit"
UNSURE = "changed during or after a crash, perhaps by you"
DAMAGED = "its stored content is missing or damaged"


class Step(NamedTuple):
    """A change to reverse, and whether it is known to be the agent's."""

    change: Change
    sure: bool = True


@dataclass
class Plan:
    """The changes to make, and for each other path the reason why not.

    Attributes:
        changes: From what is there now to what will be.
        kept: Paths that may hold the user's work.
        uncovered: Paths of which undo has no copy.
        failed: Paths that could not be restored.
    """

    changes: list[Change] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    uncovered: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


def plan_reversal(store: UndoStore, steps: Iterable[Step], *, force: bool = False) -> Plan:
    """Plan an undo: follow each path's changes back from its current state, for as long as they are contiguous."""
    plan = Plan()
    chains = dict[str, list[Step]]()
    for step in steps:
        chains.setdefault(step.change.name, []).append(step)
    # Capture all first, since a moved file repairs a damaged stored copy of itself.
    present = {name: store.look(name) for name in chains}
    for name, chain in sorted(chains.items()):
        target = _follow(chain, present[name], plan, force=force)
        if target and target != present[name] and target.kind == "file" and store.contents.read(target.content) is None:
            plan.failed[name] = DAMAGED
        elif target != present[name]:
            plan.changes.append(Change(name, present[name], target))
    return plan


def carry_out(store: UndoStore, plan: Plan) -> None:
    """Make the changes, and leave in the plan only those that were made."""
    pending = {change.name: change for change in sorted(plan.changes, key=lambda change: change.name)}
    for phase, deepest_first in ((_unlock, False), (_clear, True), (_write, False), (_set_folder_mode, True)):
        for change in list(reversed(pending.values()) if deepest_first else pending.values()):
            try:
                phase(store, change)
            except _ChangedError:
                plan.kept[pending.pop(change.name).name] = EDITED
            except OSError as error:
                del pending[change.name]
                if change.before and change.before.kind == "folder":
                    with suppress(OSError):
                        (store.root / change.name).chmod(change.before.mode)
                if change.after or error.errno != errno.ENOTEMPTY:  # A folder is kept if it holds other files.
                    plan.failed[change.name] = (error.strerror or explain(error)).lower()
    plan.changes = list(pending.values())


def _follow(chain: Sequence[Step], present: State | None, plan: Plan, *, force: bool) -> State | None:
    state = present
    if present == chain[0].change.before and not chain[0].change.gap:
        return present
    for change, sure in reversed(chain):
        if state == change.before:
            continue
        if gap := (change.gap if change.of_folder else "") or gap_in(change.before) or gap_in(state):
            plan.uncovered[change.shown] = gap
            break
        if not force and (state != change.after or (change.after and not sure)):
            if not change.of_folder or state is None or state.kind != "folder":
                plan.kept[change.name] = EDITED_BETWEEN if state != present else EDITED if sure else UNSURE
            break
        state = change.before
    return state


class _ChangedError(Exception):
    """A path is no longer as it was when the plan was made."""


def _unlock(store: UndoStore, change: Change) -> None:
    if change.before and change.before.kind == "folder" and kind_of(store.look(change.name)) == "folder":
        (store.root / change.name).chmod(change.before.mode | 0o700)


def _clear(store: UndoStore, change: Change) -> None:
    """Remove paths that should be deleted or are in the way. A file or symlink is replaced atomically later."""
    before = kind_of(change.before)
    after = kind_of(change.after)
    path = store.root / change.name
    if before == "folder" != after and kind_of(store.look(change.name)) == "folder":
        path.rmdir()
    elif before not in ("", "folder") and after in ("", "folder"):
        _expect(store, change.name, change.before)
        path.unlink()


def _write(store: UndoStore, change: Change) -> None:
    if not (state := change.after):
        return
    path = store.root / change.name
    if os.path.realpath(path.parent) != str(path.parent):
        raise OSError(errno.ELOOP, "Its folder was replaced by a symlink")
    path.parent.mkdir(parents=True, exist_ok=True)
    if state.kind == "folder":
        if kind_of(store.look(change.name)) != "folder":
            path.mkdir(0o700)
        return
    temporary = path.with_name(f".pygent-{new_id()}.tmp")
    try:
        data = _make(store, temporary, state)
        present = _expect(store, change.name, None if kind_of(change.before) == "folder" else change.before)
        # Write in place, since a new file would break the hard link.
        if present and state.shared and state.shared == present.shared:
            path.chmod(0o600)
            path.write_bytes(data)
            path.chmod(state.mode)
        else:
            temporary.replace(path)
    except _ChangedError:
        if store.look(change.name) != state:  # It may have been restored through another of its hard links.
            raise
    finally:
        temporary.unlink(missing_ok=True)


def _make(store: UndoStore, temporary: Path, state: State) -> bytes:
    if state.kind == "link":
        temporary.symlink_to(state.content)
        return b""
    if (data := store.contents.read(state.content)) is None:
        raise OSError(errno.EIO, DAMAGED)
    with open_private(temporary, "xb") as file:
        write_all(file, data)
    temporary.chmod(state.mode)
    return data


def _set_folder_mode(store: UndoStore, change: Change) -> None:
    if change.after and change.after.kind == "folder":
        (store.root / change.name).chmod(change.after.mode)


def _expect(store: UndoStore, name: str, state: State | None) -> State | None:
    if (present := store.look(name)) != state:
        raise _ChangedError
    return present
