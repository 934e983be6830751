"""The agent's work, the user's, undo and redo in any order: no byte or commit of the user's is ever lost."""

import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from pygent.testing import call
from pygent.workspace.undo import recorder
from tests.support.project import Project
from tests.support.undo import by_hand, git_state, history, init_repository, sh, tree

PATHS = st.sampled_from(["a", "b", "d", "d/a", "d/e/a"])
COMMANDS = [
    "echo agent >> {0}",
    "mkdir -p $(dirname {0}) && echo agent > {0}",
    "sed -i s/u/U/ {0}",
    "rm -rf {0}",
    "rm -rf ./*",
    "mv {0} {1}",
    "chmod u+x {0}",
    "rm -rf {0}; mkdir -p {0}",
    "ln -s nowhere/at/all {0}",
]
GIT_COMMANDS = [
    "echo agent >> g; git add -A; git commit -m agent",
    "git commit -a --amend -m amended",
    "git add {0}",
    "git switch -c {1} || git switch {1}",
    "git switch --detach HEAD~",
    "git reset --hard HEAD~",
    "git branch -D {1}",
    "git tag -f v1",
    "git stash -u",
    "git stash pop",
    "git stash drop",
    "git merge {1}",
    "git rebase {1}",
    "git cherry-pick {1}",
    "git rebase --abort || git merge --abort",
]
BRANCHES = st.sampled_from(["main", "other", "fix"])
GIT_CALLS = st.builds(lambda line, *names: sh(line.format(*names)), st.sampled_from(GIT_COMMANDS), PATHS, BRANCHES)
CALLS = st.one_of(
    st.builds(lambda line, *paths: sh(line.format(*paths)), st.sampled_from(COMMANDS), PATHS, PATHS),
    st.builds(lambda path: call("create_file", path=path, content="agent\n", overwrite=True), PATHS),
    st.builds(lambda path: call("delete_file", path=path), PATHS),
    st.builds(lambda source, destination: call("move_file", source=source, destination=destination), PATHS, PATHS),
)


class Work(RuleBasedStateMachine):
    """`untouched` holds the user's files that the agent has not changed; `overwritten`, the bytes of the rest."""

    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()).resolve(), Path.home())
        self.runner, self.agent = asyncio.Runner(), self.project.agent()
        self.untouched, self.overwritten, self.edits = {}, set(), 0

    def teardown(self):
        self.runner.run(self.agent.close())
        self.runner.close()
        shutil.rmtree(self.project.root)

    def files(self):
        return {name: data for name, (_, data) in tree(self.project.root).items() if isinstance(data, bytes)}

    def state(self):
        return tree(self.project.root)

    def note_the_agents_changes(self):
        files = self.files()
        self.overwritten |= {data for name, data in self.untouched.items() if files.get(name) != data}
        self.untouched = {name: data for name, data in self.untouched.items() if files.get(name) == data}

    @rule(path=PATHS)
    def user_writes(self, path):
        self.edits += 1
        if os.path.realpath(self.project.root / path) == str(self.project.root / path):
            with suppress(OSError):
                self.untouched[path] = self.project.write(path, f"user {self.edits:04}\n").read_bytes()

    @rule(path=PATHS)
    def user_deletes(self, path):
        with suppress(OSError):
            (self.project.root / path).unlink()
            self.untouched.pop(path, None)

    @rule(steps=st.lists(CALLS | PATHS, min_size=1, max_size=4))
    def agent_works(self, steps):
        """A path among the steps is an edit of the user's between two calls."""

        def play(step):
            self.note_the_agents_changes()
            if not isinstance(step, str):
                return step
            self.user_writes(step)
            return call("list_files")

        self.agent.parts.provider.steps.extend(lambda _, step=step: play(step) for step in steps)
        result = self.runner.run(self.agent.execute_task("Work."))
        assert result.status == "finished", result.error
        self.note_the_agents_changes()

    @rule(calls=st.lists(CALLS, min_size=1, max_size=3))
    def a_turn_undone_at_once_leaves_no_trace(self, calls):
        before, untouched, records = self.state(), dict(self.untouched), self.records()
        self.agent_works(calls)
        after = self.state()
        if self.records() > records:
            history(self.project).undo()
            assert self.state() == before
            history(self.project).redo()
            assert self.state() == after
            history(self.project).undo()
        assert self.state() == before
        self.untouched = untouched

    def records(self):
        return len(history(self.project).store.journal.read())

    @rule()
    def undo(self):
        history(self.project).undo()

    @rule(force=st.booleans())
    def redo(self, force):
        """A redo may do again to the user's file what the agent did, and nothing else."""
        history(self.project).redo(force=force)
        files = self.files()
        assert {data for name, data in self.untouched.items() if files.get(name) != data} <= self.overwritten
        self.note_the_agents_changes()

    @rule()
    def a_forced_undo_can_be_redone(self):
        before = self.files()
        if history(self.project).undo(force=True).headline != "Nothing to undo.":
            history(self.project).redo()
        assert self.files() == before

    @rule()
    def restart(self):
        self.runner.run(self.agent.close())
        self.agent = self.project.agent()

    @invariant()
    def the_users_files_are_in_place(self):
        assert self.untouched.items() <= self.files().items()

    @invariant()
    def what_the_agent_overwrote_is_stored(self):
        contents = history(self.project).store.contents
        assert self.overwritten <= {contents.read(digest) for digest in contents.inventory()}


class GitWork(Work):
    """The same in a repository. `commits` holds those that the user made, stash entries included."""

    def __init__(self):
        super().__init__()
        init_repository(self.project)
        self.commits = set()
        for branch in ("main", "other"):
            self.user_runs(f"git switch -c {branch}")
            self.user_commits("a")

    def state(self):
        return super().state(), git_state(self.project)

    def visible_commits(self):
        line = "git rev-list --branches --tags --ignore-missing HEAD $(git stash list --format=%H)"
        return set(by_hand(self.project, line).split())

    def user_runs(self, line):
        before = self.visible_commits()
        by_hand(self.project, line, check=False)
        self.commits |= self.visible_commits() - before
        self.untouched = dict(self.untouched.items() & self.files().items())

    @rule(path=PATHS)
    def user_commits(self, path):
        self.user_writes(path)
        self.user_runs(f"git add {path}; git symbolic-ref HEAD && git commit -m '{self.edits} mine'")

    @rule(path=PATHS)
    def user_stashes(self, path):
        self.user_writes(path)
        self.user_runs(f"git stash push -um '{self.edits} mine'")

    @rule(branch=BRANCHES)
    def user_switches(self, branch):
        self.user_runs(f"git switch {branch} || git switch -c {branch}")

    @rule(path=PATHS)
    def what_the_user_stages_stays_staged(self, path):
        self.user_writes(path)
        self.user_runs(f"git add {path}")
        staged = by_hand(self.project, f"git show :{path}", check=False)
        self.undo()
        if staged == f"user {self.edits:04}\n":
            assert by_hand(self.project, f"git show :{path}") == staged

    @rule(steps=st.lists(GIT_CALLS | CALLS, min_size=1, max_size=3))
    def agent_uses_git(self, steps):
        self.agent_works(steps)

    @rule(calls=st.lists(GIT_CALLS, min_size=1, max_size=3))
    def git_work_undone_at_once_leaves_no_trace(self, calls):
        self.a_turn_undone_at_once_leaves_no_trace(calls)

    @rule(calls=st.lists(GIT_CALLS, min_size=1, max_size=2), path=PATHS)
    def the_user_builds_on_the_agents_commit_and_then_undoes(self, calls, path):
        self.agent_works([*calls, sh(GIT_COMMANDS[0])])
        self.user_commits(path)
        self.undo()

    @rule()
    def undo(self):
        before = self.commits & self.visible_commits()
        super().undo()
        assert before <= self.visible_commits()

    @rule()
    def the_users_commits_survive_gc(self):
        by_hand(self.project, "git reflog expire --expire=now HEAD $(git branch --format='%(refname)' | grep ^refs/)")
        by_hand(self.project, f"git gc -q --prune=now && git rev-list --objects {' '.join(self.commits)}")


@pytest.mark.parametrize("watch_from", [10**9, 0], ids=["scanning", "watching"])
@pytest.mark.parametrize(("machine", "examples"), [(Work, 15), (GitWork, 8)])
def test_nothing_of_the_users_is_ever_lost(machine, examples, watch_from, monkeypatch):
    monkeypatch.setattr(recorder, "WATCH_FROM", watch_from)
    run_state_machine_as_test(machine, settings=settings(max_examples=examples, stateful_step_count=15))
