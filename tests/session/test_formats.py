"""What earlier releases stored must still be read. Add a folder for a new version; never change an old one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pygent.config.folders import project_state
from pygent.session.format import from_document
from tests.support.undo import history, tree

pytestmark = pytest.mark.parametrize(
    "samples", sorted((Path(__file__).parents[1] / "fixtures/formats").glob("[0-9]*")), ids=lambda path: path.name
)


def check(session):
    assert (session.title, session.notices) == ("Sample", [])
    assert [message.role for message in session.messages] == ["user", "assistant", "tool", "assistant"]
    assert session.messages[1].tool_calls[0].arguments == {"command": "echo new > a.txt"}
    assert session.checkpoints[-1].data == {"name": "changed"}


def test_a_session_file(project, samples):
    shutil.copytree(samples, project.root / ".pygent/sessions")
    check(project.agent().store.read(next(samples.glob("*.jsonl")).stem))


def test_a_database(project, samples):
    with closing(sqlite3.connect(project_state(project.root) / "sessions.sqlite")) as database:
        database.executescript((samples / "sessions.sql").read_text())
    store = project.agent().store
    check(store.read(store.summaries()[0].id))


def test_an_export(samples):
    check(from_document(json.loads((samples / "export.json").read_text())))


def test_an_undo_store_with_a_call_that_crashed(project, samples):
    shutil.copytree(samples / "undo", project_state(project.root) / "undo")
    project.write("a.txt", "new\n").chmod(0o644)
    assert history(project).undo().headline == 'Undid "Delete the notes".'
    assert history(project).undo().headline == 'Undid "Change a.txt".'
    assert tree(project.root) == {"a.txt": (0o100644, b"old\n"), "notes.txt": (0o100644, b"notes\n")}
