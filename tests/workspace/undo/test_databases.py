"""SQLite files need no declaration."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.undo import history, sh

SERVER = """
import sqlite3, sys
database = sqlite3.connect("app.db", isolation_level=None)
for line in sys.stdin:
    print(database.execute(line).fetchall())
database.close()
"""


def sql(statement, ending="db.close()"):
    program = f"import os, sqlite3; db = sqlite3.connect('app.db'); db.executescript('{statement}'); {ending}"
    return sh(f'{sys.executable} -c "{program}"')


def rows(project):
    with closing(sqlite3.connect(project.root / "app.db")) as database:
        return database.execute("SELECT * FROM users").fetchall()


class Server:
    """Another process that keeps the database open, so that its rows are only in the write-ahead log."""

    def __init__(self, process):
        self.close = process.communicate
        self._process = process

    def execute(self, statement):
        print(statement, file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()


@pytest.fixture
def server(project):
    command = [sys.executable, "-uc", SERVER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        server = Server(process)
        for statement in ("PRAGMA journal_mode = WAL", "CREATE TABLE users (id)", "INSERT INTO users VALUES (1)"):
            server.execute(statement)
        yield server


@pytest.mark.parametrize("statement", ["DROP TABLE users", "DELETE FROM users; PRAGMA wal_checkpoint(TRUNCATE)"])
async def test_a_program_that_has_the_database_open_sees_the_undo(project, server, statement):
    assert (await project.run(sql(statement))).result.files_changed == ["app.db"]
    for operation in ("undo", "redo", "undo"):
        report = getattr(history(project), operation)()
        assert report.complete, report
    assert server.execute("SELECT * FROM users") == "[(1,)]"
    assert server.execute("PRAGMA integrity_check") == "[('ok',)]"


async def test_rows_that_were_only_in_the_log_come_back_after_the_files_are_deleted(project, server):
    await project.run(sh("rm app.db*"))
    history(project).undo()
    assert rows(project) == [(1,)]


async def test_a_log_that_a_command_left_behind_is_not_replayed_after_undo(project, server):
    server.close()
    await project.run(sql("DELETE FROM users", "os._exit(0)"))
    assert (project.root / "app.db-wal").exists()
    history(project).undo()
    assert rows(project) == [(1,)]


async def test_a_checkpoint_after_the_turn_is_no_edit_of_the_users(project, server):
    await project.run(sql("DELETE FROM users"))
    server.close()
    assert history(project).undo().complete
    assert rows(project) == [(1,)]


async def test_a_database_that_the_user_wrote_to_since_is_kept(project, server):
    await project.run(sql("DELETE FROM users"))
    server.execute("INSERT INTO users VALUES (2)")
    assert list(history(project).undo().plan.kept) == ["app.db"]
    assert rows(project) == [(2,)]
