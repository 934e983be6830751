"""Plans an undo: which paths, git state and snapshots can be restored."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial

from pygent.workspace.own_git import GitError
from pygent.workspace.undo import databases
from pygent.workspace.undo.contents import Contents
from pygent.workspace.undo.git.rules import RepositoryPlan
from pygent.workspace.undo.moves import plan_moves
from pygent.workspace.undo.plan import DAMAGED, Plan, follow
from pygent.workspace.undo.states import (
    SNAPSHOTS,
    Change,
    State,
    Step,
    gap_in,
    is_path,
    kind_of,
    lineage,
    repository_of,
)
from pygent.workspace.undo.store import UndoStore

Chains = Mapping[str, Sequence[Step]]

COMMITTED = "in a commit that stays"
ONLY_COPY = "it may be the only copy of a file that is not covered"


def plan_reversal(store: UndoStore, steps: Iterable[Step], *, force: bool = False) -> Plan:
    """Plan how to reverse some changes, given oldest first."""
    plan = Plan()
    chains = dict[str, list[Step]]()
    for step in steps:
        if not step.change.of_path and gap_in(step.change.before):
            plan.uncovered[step.change.shown] = gap_in(step.change.before)
            continue
        chains.setdefault(step.change.name, []).append(step)
        if step.in_command:
            plan.in_command.add(step.change.name)

    def fail(repository: str, error: GitError) -> None:
        plan.failed |= {name: str(error).rstrip(".") for name in chains if repository_of(name) == repository}

    repositories = {}
    for folder in sorted(set(map(repository_of, chains)) - {""}):
        own = {name.partition("//")[2]: chain for name, chain in chains.items() if repository_of(name) == folder}
        try:
            repositories[folder] = RepositoryPlan(store, folder, own, force=force)
        except GitError as error:
            fail(folder, error)
    held = {step for one in repositories.values() for name in one.held for step in lineage(name) if not force}
    _plan_paths(
        store, {name: chain for name, chain in sorted(chains.items()) if is_path(name)}, held, plan, force=force
    )
    for folder, repository in repositories.items():
        try:
            repository.add_to(plan)
        except GitError as error:
            fail(folder, error)
    for name in chains:
        if name.startswith(SNAPSHOTS):
            _plan_snapshot(store, name, chains[name], plan, force=force)
    return plan


def _plan_paths(store: UndoStore, chains: Chains, held: Container[str], plan: Plan, *, force: bool) -> None:
    # Capture all first, since a moved file repairs a damaged stored copy of itself.
    present = store.look_at_all({name: chain[-1].change.after for name, chain in chains.items()})
    plan.present = {name: state for name, state in present.items() if state}
    targets = {}
    for name, chain in chains.items():
        target, reason = follow(chain, present[name], force=force, is_same=partial(_is_same, store.contents))
        if kind_of(chain[0].change.before) == "excluded":
            target, reason = chain[0].change.before, ""
        if name in held and target != present[name]:
            target, reason = present[name], COMMITTED
        targets[name] = target
        if reason and not (chain[-1].change.of_folder and (reason == COMMITTED or kind_of(target) == "folder")):
            plan.kept[name] = reason
    arrived = plan_moves(chains, targets, plan, force=force)
    whole = {name for name, state in arrived.items() if state.kind == "excluded"}
    for name, target in sorted(targets.items()):
        change = Change(name, arrived.get(name), target)
        if change.before != change.after and whole.isdisjoint(lineage(name.rpartition("/")[0])):
            _add_if_possible(store.contents, change, plan)
    if plan.has_lost_files and not force:
        large = [change for change in plan.writes if change.before and change.before.is_unread and not change.after]
        plan.writes = [change for change in plan.writes if change not in large]
        plan.kept |= {change.name: ONLY_COPY for change in large}


def _add_if_possible(contents: Contents, change: Change, plan: Plan) -> None:
    name, now, target = change
    if now and target and now.kind == "excluded" and now.identity == target.identity and target.kind == "folder":
        return  # It was renamed back, with its tracked files in it.
    is_mode_only = now and target and (now.kind, now.content) == (target.kind, target.content)
    if now and (now.kind in ("excluded", "special") or now.gap in ("git", "unreadable")):
        plan.uncovered[change.shown] = gap_in(target) or gap_in(now)
    elif target and (target.kind in ("excluded", "special") or target.gap == "git"):
        plan.uncovered[change.shown] = gap_in(target)
    elif not target or target.kind != "file" or is_mode_only or contents.holds(target.content):
        plan.writes.append(change)
        if target and target.kind == "folder" and target.gap and not now:
            plan.uncovered[change.shown] = gap_in(target)
    elif target.gap:
        plan.uncovered[name] = gap_in(target)
        plan.has_lost_files = True
    else:
        plan.failed[name] = DAMAGED


def _plan_snapshot(store: UndoStore, name: str, chain: Sequence[Step], plan: Plan, *, force: bool) -> None:
    present = store.snapshots.save(name)
    if present.gap and not force:
        plan.failed[name] = present.note.rstrip(".")
        return
    target, reason = follow(chain, present, force=force)
    if reason:
        plan.kept[name] = "it could not be saved when the turn ended" if gap_in(chain[-1].change.after) else reason
    if target and target != present:
        if store.contents.holds(target.content):
            plan.others.append(Change(name, present, target))
        else:
            plan.failed[name] = DAMAGED


def _is_same(contents: Contents, one: State | None, other: State | None) -> bool:
    """Whether two states differ only in what a restore changes: an unread file's inode, or a database's counters."""
    if one == other or not (one and other and one.kind == other.kind == "file" and one.mode == other.mode):
        return one == other
    if one.is_unread or other.is_unread:
        return one.content.partition(":")[2] == other.content.partition(":")[2]
    if not databases.is_database(contents.folder / one.content):
        return False
    return databases.same_content(contents.read(one.content) or b"", contents.read(other.content) or b"")
