"""Agent calls, user edits, undo and redo in any order, against the rule that no byte of the user's is ever lost."""

import asyncio
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from pygent.testing import call
from tests.support.project import Project
from tests.support.undo import history, sh, tree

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

    def note_the_agents_changes(self):
        files = self.files()
        self.overwritten |= {data for name, data in self.untouched.items() if files.get(name) != data}
        self.untouched = {name: data for name, data in self.untouched.items() if files.get(name) == data}

    @rule(path=PATHS)
    def user_writes(self, path):
        self.edits += 1
        if not (self.project.root / path).is_symlink():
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
        before, untouched, records = tree(self.project.root), dict(self.untouched), self.records()
        self.agent_works(calls)
        after = tree(self.project.root)
        if self.records() > records:
            history(self.project).undo()
            assert tree(self.project.root) == before
            history(self.project).redo()
            assert tree(self.project.root) == after
            history(self.project).undo()
        assert tree(self.project.root) == before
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


def test_no_byte_of_the_users_is_ever_lost():
    run_state_machine_as_test(Work, settings=settings(max_examples=20, stateful_step_count=15))
