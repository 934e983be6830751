"""Decides what an undo may change in one repository, without ever dropping the user's commits or published ones."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pygent.workspace.own_git import GitError
from pygent.workspace.undo.git.describe import SHORT
from pygent.workspace.undo.git.parts import Checkout, join_index, load_stash, path_of, store_stash
from pygent.workspace.undo.git.pins import objects_lost
from pygent.workspace.undo.git.reading import BRANCHES, read_states
from pygent.workspace.undo.git.repository import Repository
from pygent.workspace.undo.plan import EDITED, UNSURE, Plan, follow
from pygent.workspace.undo.states import CHECKOUT, STASH, Change, State, Step, lineage
from pygent.workspace.undo.store import UndoStore

_MADE_HERE = re.compile(r"commit|cherry-pick|revert|am\b|update by push|.*\((pick|reword|squash|fixup)\)|.*Merge made")
_MOST_REVERTS = 5


class RepositoryPlan:
    """Plans the undo of one repository's changes. `force` matters only after a crash: it never moves a ref that moved.

    Attributes:
        held: The files to leave alone, because they are in a commit that stays checked out.

    Raises:
        GitError: The repository, or a stored state, cannot be read.
    """

    def __init__(self, store: UndoStore, name: str, chains: Mapping[str, Sequence[Step]], *, force: bool) -> None:
        self._store = store
        self._name = name
        self._chains = chains
        self._force = force
        self._repository = Repository(store.root / name)
        if not self._repository.folder.is_dir():
            raise GitError("its repository is missing")
        self._present = read_states(self._repository, store.contents)
        self._targets: dict[str, State | None] = {}
        self._kept: dict[str, str] = {}
        self._notes: list[str] = []
        self.held: set[str] = set()
        self._checkout = self._load(self._present[CHECKOUT])
        for item in chains.keys() - {CHECKOUT, STASH}:
            self._plan_ref(item)
        self._keep_backups()
        self._plan_checkout()
        self._keep_checked_out_branch()

    def add_to(self, plan: Plan) -> None:
        """Add the result to a plan that already has its files."""
        is_partial = plan.kept or plan.failed or plan.has_lost_files or self.held
        self._plan_stash(may_drop=self._force or not is_partial)
        changes = [Change(item, self._present.get(item), target) for item, target in sorted(self._targets.items())]
        changes = [change for change in changes if change.before != change.after]
        needed = set[str]().union(*(objects_lost(self._store.contents, Change(n, new, old)) for n, old, new in changes))
        if missing := needed - self._repository.types(needed).keys():
            raise GitError(f"{min(missing)[:SHORT]} is no longer in the repository")
        plan.others += [change._replace(name=f"{self._name}//{change.name}") for change in changes]
        plan.kept |= {f"{self._name}//{item}": reason for item, reason in sorted(self._kept.items())}
        plan.notes += self._notes

    def _plan_ref(self, item: str) -> None:
        chain = self._chains[item]
        present = self._present.get(item)
        target, reason = follow(chain, present, force=False, trust=self._force)
        if reason and reason != UNSURE:
            reason = self._why_moved(item, chain[-1].change, present, is_partial=target != present)
        if present and target != present and item.startswith(BRANCHES):
            if present.gap:
                target, reason = present, "checked out in another worktree"
            elif remote := self._pushed_to(item, present, target):
                target, reason = present, f"pushed to {remote}"
        self._targets[item] = target
        if reason:
            self._kept[item] = reason
            self._advise(item, chain[0].change.before, chain[-1].change.after, target)

    def _keep_backups(self) -> None:
        """Keep a ref that the agent made before rewriting a branch, if that branch cannot be restored."""
        earlier = [state for item in self._kept if (state := self._chains[item][0].change.before)]
        final = [state for state in (self._present | self._targets).values() if state and state.kind == "ref"]
        if not (earlier and (orphans := set(self._reachable(earlier, final)))):
            return
        for item, target in self._targets.items():
            present = self._present.get(item)
            if present and present != target and orphans.intersection(self._reachable([present], final)):
                self._targets[item] = present
                self._kept[item] = "it has earlier commits that no other branch has now"

    def _why_moved(self, item: str, change: Change, present: State | None, *, is_partial: bool) -> str:
        if is_partial:
            return "moved back only as far as your own commit"
        if not present:
            return "deleted since"
        is_on_top = item.startswith(BRANCHES) and change.after and self._contains(present, change.after)
        return "you have committed on it since" if is_on_top else "moved since"

    def _pushed_to(self, item: str, present: State, target: State | None) -> str:
        """Return a remote branch that has a commit which moving this branch would drop. Pulled commits do not count."""
        read = self._repository.read
        dropped = self._commits(item, target, present)
        if not (published := set(dropped) - set(read("rev-list", present.content, "--not", "--remotes").split())):
            return ""
        log = [
            line.split(" ", 1) for line in read("log", "--walk-reflogs", "--all", "--format=%H %gs").split("\n")[:-1]
        ]
        if log:
            published &= {commit for commit, subject in log if _MADE_HERE.match(subject)}
        if not (newest := next((commit for commit in dropped if commit in published), "")):
            return ""
        remotes = read("for-each-ref", f"--contains={newest}", "--format=%(refname:lstrip=2)", "refs/remotes").split()
        return min(remotes, key=lambda remote: not remote.endswith(item.removeprefix("refs/heads")), default="a remote")

    def _advise(self, item: str, before: State | None, after: State | None, final: State | None) -> None:
        """Say how the agent's work on a branch that is kept can be taken back safely."""
        if not item.startswith(BRANCHES):
            return
        branch = item.removeprefix(BRANCHES)
        git = "git" if self._name == "." else f"git -C {shlex.quote(self._name)}"
        if after and final and self._contains(final, after) and (not before or self._contains(after, before)):
            commits = [commit[:SHORT] for commit in self._commits(item, before, after, "--no-merges")]
            if commits and (len(commits) <= _MOST_REVERTS or before):
                which = " ".join(commits) if len(commits) <= _MOST_REVERTS else f"{commits[-1]}~..{commits[0]}"
                self._notes.append(
                    f"To take back the agent's commits safely, run this on {branch}: {git} revert {which}"
                )
        elif before:
            command = f"{git} branch {shlex.quote(f'{branch}-before')} {before.content[:SHORT]}"
            self._notes.append(f"To get {branch} as it was, under another name, run: {command}")

    def _commits(self, item: str, old: State | None, new: State, *options: str) -> list[str]:
        """The commits from `old` to `new`, newest first. For a new branch, those that no older branch has."""
        if old:
            return self._repository.read("rev-list", *options, f"{old.content}..{new.content}").split()
        states = self._present | {name: chain[0].change.before for name, chain in self._chains.items()}
        others = [state for name, state in states.items() if state and name.startswith(BRANCHES) and name != item]
        return self._reachable([new], others, *options)

    def _reachable(self, refs: Sequence[State], others: Sequence[State], *options: str) -> list[str]:
        """The commits that some refs lead to, and the others do not."""
        revisions = "\n".join([*(ref.content for ref in refs), *(f"^{ref.content}" for ref in others)])
        return self._repository.read("rev-list", *options, "--ignore-missing", "--stdin", stdin=revisions).split()

    def _contains(self, new: State, old: State) -> bool:
        try:
            return not self._repository.read("rev-list", "-1", f"{new.content}..{old.content}")
        except GitError:
            return False

    def _plan_checkout(self) -> None:
        steps = [
            (self._load(one.before), self._load(one.after), sure) for one, sure, _ in self._chains.get(CHECKOUT, ())
        ]
        reached = [self._checkout]
        reason = ""
        for before, after, sure in reversed(steps):
            if reason := _why_not_reversible(reached[-1], before, after, is_sure=sure or self._force):
                break
            checkout, restaged = _reversed(reached[-1], before, after)
            reached.append(checkout)
            self._notes += [f"{path} was staged again since, so its entry in the index is kept." for path in restaged]
        # HEAD and the index can go back only as far as the branch does.
        while len(reached) > 1 and reached[-1].head and self._final_commit(reached[-1].head) != reached[-1].commit:
            reason = f"{reached.pop().head.removeprefix(BRANCHES)} is not back where it was"
        self._checkout = reached[-1]
        self._targets[CHECKOUT] = self._checkout.store(self._store.contents)
        if reason:
            is_explained = any(item in self._kept for item in (self._checkout.head, steps[0][0].head))
            self._kept |= {} if is_explained else {CHECKOUT: reason}
            for before, after, sure in steps[: len(steps) - len(reached) + 1]:
                if sure:
                    self.held.update(map(self._file_name, before.differing_paths(after)))

    def _keep_checked_out_branch(self) -> None:
        head, commit = self._checkout.position
        if head in self._targets and self._final_commit(head) != commit:
            self._targets[head] = self._present.get(head)
            self._kept[head] = "checked out, and HEAD or the index has changed since"

    def _plan_stash(self, *, may_drop: bool) -> None:
        """Take the agent's entries off the stash, and put back those that it took off. The user's own stay."""
        contents = self._store.contents
        entries = load_stash(contents, self._present.get(STASH))
        for change, sure, _ in reversed(self._chains.get(STASH, ())):
            before = load_stash(contents, change.before)
            after = load_stash(contents, change.after)
            added = [entry for entry in entries if entry in after and entry not in before]
            if added and not (may_drop and (sure or self._force)):
                self._kept[STASH] = "it may hold changes that were not restored" if sure else UNSURE
                added = []
            dropped = [entry for entry in before if entry not in after]
            wanted = [entry for entry in entries if entry not in added] + dropped
            entries = list(dict.fromkeys([*(entry for entry in before if entry in wanted), *wanted]))
            self._targets[STASH] = store_stash(contents, entries)

    def _final_commit(self, ref: str) -> str:
        state = self._targets.get(ref, self._present.get(ref))
        return state.content if state else ""

    def _file_name(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._name, path)).removeprefix(f"{self._store.root}/")

    def _load(self, state: State | None) -> Checkout:
        return Checkout.load(self._store.contents, state)


def _why_not_reversible(now: Checkout, before: Checkout, after: Checkout, *, is_sure: bool) -> str:
    if now == before:
        return ""
    if now.position not in (after.position, before.position):
        return "you have committed since" if now.head == after.head else "you have switched branches since"
    if now.operation and (now.files, now.refs) not in ((after.files, after.refs), (before.files, before.refs)):
        return f"a {now.operation} is in progress" if now.operation != after.operation else EDITED
    return "" if is_sure else UNSURE


def _reversed(now: Checkout, before: Checkout, after: Checkout) -> tuple[Checkout, list[str]]:
    """Return `before` with what the user has staged since, and the paths that both they and the agent staged."""
    if now.index in (after.index, before.index):
        return before, []
    paths = before.differing_paths(after)
    present, old, new = (checkout.entries(paths) for checkout in (now, before, after))
    untouched = {path for path in paths if present[path] == new[path]}
    lines = {line for line in now.lines if path_of(line) not in untouched}
    # An entry for the file `a` would push out one for `a/b`, and the other way round.
    files = set(map(path_of, lines))
    taken = {step for path in files for step in lineage(path)}
    for path in untouched:
        if path not in taken and files.isdisjoint(lineage(path)):
            lines |= old[path]
    restaged = sorted(path for path in paths if present[path] not in (old[path], new[path]))
    return replace(before, index=join_index(lines)), restaged
