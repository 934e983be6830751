"""Finds the folders and large files that were only renamed, so that undo renames them back with all that they hold."""

from collections.abc import Mapping, Sequence

from pygent.workspace.undo.plan import Move, Plan
from pygent.workspace.undo.states import State, Step, kind_of, lineage

Chains = Mapping[str, Sequence[Step]]


def plan_moves(chains: Chains, targets: dict[str, State | None], plan: Plan, *, force: bool) -> dict[str, State]:
    """Add the renames to a plan, and adjust `targets` for what they carry along. Returns the paths afterwards."""
    states = dict(plan.present)
    waiting = _find_pairs(chains, targets, plan, force=force)
    while True:  # One rename can clear the way for another.
        count = len(waiting)
        for destination in sorted(waiting):
            if move := _possible_move(waiting[destination], destination, states, targets, plan):
                _carry(move, states, targets, plan)
                move.apply_to_all(states)
                plan.moves.append(move)
                waiting = {name: move.apply_to(source) for name, source in waiting.items() if name != destination}
            elif waiting[destination] == destination:  # It came back inside its folder.
                del waiting[destination]
        if len(waiting) == count:
            return states


def _find_pairs(chains: Chains, targets: Mapping[str, State | None], plan: Plan, *, force: bool) -> dict[str, str]:
    """Return the present name of each folder or unread file that was renamed, by its original name."""
    sources = {}
    for name, chain in chains.items():
        first, last, now = chain[0].change.before, chain[-1].change.after, plan.present.get(name)
        if not (last and now and _key(last) and _key(last) != _key(first) and (force or chain[-1].sure)):
            continue
        if last.kind == "file":
            is_there = _inode(now) == _inode(last) or name not in plan.kept
        else:
            is_there = _key(now) == _key(last) and (kind_of(first) != "folder" or last.kind == "excluded")
        is_held = targets[name] == now == last
        if is_there and not is_held:
            sources[_key(last)] = name
    pairs = {}
    for name, chain in chains.items():
        first = chain[0].change.before
        source = sources.get(_key(first))
        if first and source and targets[name] == first and _is_plausible(first, name, source, chains):
            pairs[name] = source
    return pairs


def _is_plausible(state: State, old: str, new: str, chains: Chains) -> bool:
    """With no birth time to tell a folder from a new one that got its inode, the two must have a name in common."""
    if state.kind != "folder" or ":" in state.identity:
        return True
    return any(new + name[len(old) :] in chains for name in chains if name.startswith(f"{old}/"))


def _possible_move(
    source: str, destination: str, states: Mapping[str, State], targets: Mapping[str, State | None], plan: Plan
) -> Move | None:
    if source not in states or source in lineage(destination):
        return None
    in_the_way = [name for name in lineage(destination) if name in states and states[name].kind != "folder"]
    if kind_of(states.get(destination)) == "folder":
        return None
    move = Move(source, destination, is_folder=states[source].kind != "file")
    if not in_the_way:
        return move
    state = states[name := in_the_way[0]]
    is_disposable = state.kind in ("file", "link") and not (state.gap or state.is_unread)
    return move._replace(displaces=(name, state)) if is_disposable and targets.get(name, state) != state else None


def _carry(move: Move, states: Mapping[str, State], targets: dict[str, State | None], plan: Plan) -> None:
    """What the user has edited moves along as it is. What the agent added is removed at its new place."""
    for name in states if move.is_folder else [move.source]:
        if (moved := move.apply_to(name)) == name:
            continue
        if name in plan.kept:
            plan.kept[moved] = plan.kept.pop(name)
            targets[moved] = states[name]
            targets[name] = None
        elif name in targets:
            targets.setdefault(moved, None)
            if targets[name] == states[name]:
                targets[name] = None


def _key(state: State | None) -> str:
    """What a folder or an unread file keeps when it is renamed. It is empty for anything else."""
    if state and state.kind in ("folder", "excluded"):
        return state.identity
    return state.content if state and state.is_unread else ""


def _inode(state: State) -> str:
    return _key(state).partition(":")[0]
