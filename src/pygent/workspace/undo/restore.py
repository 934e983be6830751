"""Carries out a plan: renames and restores the paths, and then git and the snapshots."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from pygent.errors import PygentError, explain
from pygent.session.models import new_id
from pygent.workspace.undo import databases, system
from pygent.workspace.undo.git.restore import restore_repositories
from pygent.workspace.undo.plan import EDITED, Move, Plan
from pygent.workspace.undo.states import SNAPSHOTS, Change, State, kind_of, lineage
from pygent.workspace.undo.store import UndoStore

UNVERIFIED = "its restore command ran, but its save command then printed something else"


class _ChangedError(Exception):
    """A path is no longer as it was when the plan was made."""


def carry_out(store: UndoStore, plan: Plan, record: str) -> None:
    """Make the changes, and leave in the plan only those that were made. `record` is the id of the undo."""
    store.contents.sync()  # What is about to be overwritten.
    _make_moves(store, plan)
    _make_writes(store, plan)
    restore_repositories(store, plan, record)
    _restore_snapshots(store, plan)
    store.claim()


def _make_moves(store: UndoStore, plan: Plan) -> None:
    stuck = set[str]()
    for move in list(plan.moves):
        try:
            if not stuck.isdisjoint([*lineage(move.source), *lineage(move.destination)]):
                raise OSError(errno.EIO, "Its folder could not be renamed")
            _move(store, move)
        except (OSError, _ChangedError) as error:
            plan.moves.remove(move)
            stuck |= {move.source, move.destination}
            plan.failed |= dict.fromkeys((move.source, move.destination), _reason(error))
    if stuck:
        plan.writes = [change for change in plan.writes if stuck.isdisjoint(lineage(change.name))]


def _move(store: UndoStore, move: Move) -> None:
    source = _path(store, move.source)
    if move.displaces:
        _remove(store, *move.displaces)
    destination = _path(store, move.destination)
    # Where case is ignored, the destination can be the source itself.
    if os.path.lexists(destination) and not os.path.samestat(source.lstat(), destination.lstat()):
        raise _ChangedError
    destination.parent.mkdir(parents=True, exist_ok=True)
    for path in (*databases.sidecars(source), source):
        path.rename(f"{destination}{path.name[len(source.name) :]}")


def _make_writes(store: UndoStore, plan: Plan) -> None:
    pending = {change.name: change for change in plan.writes}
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
                    plan.failed[change.name] = _reason(error)
    plan.writes = list(pending.values())


def _unlock(store: UndoStore, change: Change) -> None:
    if change.before and change.before.kind == "folder" and kind_of(store.look(change.name)) == "folder":
        (store.root / change.name).chmod(change.before.mode | 0o700)


def _clear(store: UndoStore, change: Change) -> None:
    """Remove paths that should be deleted or are in the way. A file or symlink is replaced atomically later."""
    after = kind_of(change.after)
    if kind_of(change.before) == "folder":
        if after != "folder" and kind_of(store.look(change.name)) == "folder":
            (store.root / change.name).rmdir()
    elif change.before and after in ("", "folder"):
        _remove(store, change.name, change.before)


def _remove(store: UndoStore, name: str, state: State) -> None:
    path = store.root / name
    store.contents.rescue(path, _expect(store, name, state) or state)
    for one in (path, *databases.sidecars(path)):
        one.unlink()


def _write(store: UndoStore, change: Change) -> None:
    name, before, state = change
    if not state:
        return
    path = _path(store, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if state.kind == "folder":
        if kind_of(store.look(name)) != "folder":
            path.mkdir(0o700)
        return
    temporary = path.with_name(f".pygent-{new_id()}.tmp")
    try:
        if before and (before.kind, before.content) == ("file", state.content) and before.identity == state.identity:
            _expect(store, name, before)
            path.chmod(state.mode)
            return
        _make(store, temporary, state)
        present = _expect(store, name, None if kind_of(before) == "folder" else before)
        if present:
            store.contents.rescue(path, present)
        _put_in_place(temporary, path, state, present)
    except _ChangedError:
        if store.look(name, state) != state:  # It may have been restored through another of its hard links.
            raise
    finally:
        temporary.unlink(missing_ok=True)


def _make(store: UndoStore, temporary: Path, state: State) -> None:
    if state.kind == "link":
        temporary.symlink_to(state.content)
    else:
        system.copy(store.contents.folder / state.content, temporary)


def _put_in_place(temporary: Path, path: Path, state: State, present: State | None) -> None:
    sidecars = databases.sidecars(path)
    is_database = databases.is_database(path) and databases.is_database(temporary)
    if is_database and sidecars and databases.load(temporary, path):
        path.chmod(state.mode)
        return
    for sidecar in sidecars:
        sidecar.unlink(missing_ok=True)
    # A new file would break a hard link, and a program that has a database open would keep the old one.
    if (is_database and path.stat().st_nlink == 1) or (present and state.identity == present.identity != ""):
        path.chmod(0o600)
        shutil.copyfile(temporary, path)
        temporary = path
    if state.kind == "file":
        temporary.chmod(state.mode)
        if state.is_unread:  # It is known by its mtime.
            os.utime(temporary, ns=(temporary.stat().st_atime_ns, int(state.content.rpartition(":")[2])))
    temporary.replace(path)


def _set_folder_mode(store: UndoStore, change: Change) -> None:
    if change.after and change.after.kind == "folder":
        (store.root / change.name).chmod(change.after.mode)


def _restore_snapshots(store: UndoStore, plan: Plan) -> None:
    for change in [change for change in plan.others if change.name.startswith(SNAPSHOTS)]:
        name, before, target = change
        assert target
        try:
            store.snapshots.restore(name, target)
        except (PygentError, OSError) as error:
            plan.failed[name] = explain(error).rstrip(".")
        if (now := store.snapshots.save(name)) != target:
            plan.failed.setdefault(name, now.note.rstrip(".") or UNVERIFIED)
            plan.others.remove(change)
            if now != before:
                plan.others.append(change._replace(after=now))


def _path(store: UndoStore, name: str) -> Path:
    path = store.root / name
    if os.path.realpath(path.parent) != str(path.parent):
        raise OSError(errno.ELOOP, "Its folder was replaced by a symlink")
    return path


def _expect(store: UndoStore, name: str, state: State | None) -> State | None:
    if (present := store.look(name, state)) != state:
        raise _ChangedError
    return present


def _reason(error: Exception) -> str:
    return (error.strerror or explain(error)).lower() if isinstance(error, OSError) else EDITED
