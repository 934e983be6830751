"""The PostgreSQL recipe in the manual, on a real server."""

import glob
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.project import require
from tests.support.undo import by_hand, history, sh

MANUAL = Path(__file__).parents[3] / "docs/undo.md"
SCHEMA = """
CREATE EXTENSION citext; CREATE SCHEMA audit; CREATE TABLE audit.log (line text);
CREATE TABLE users (id serial PRIMARY KEY, name citext); INSERT INTO users (name) VALUES ('ann'), ('bob');
CREATE VIEW names AS SELECT name FROM users;
"""
CHANGES = "DROP TABLE users CASCADE; CREATE TABLE added (id int); CREATE SCHEMA extra; INSERT INTO audit.log VALUES (1)"


def psql(statements):
    return f'psql myapp -At -v ON_ERROR_STOP=1 -c "{statements}"'


@pytest.fixture(autouse=True)
def postgres(project, monkeypatch):
    """A server that listens only on a socket in its own folder."""
    monkeypatch.setenv("PATH", os.pathsep.join([*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]]))
    require("initdb")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": folder, "check": True}
        subprocess.run(["initdb", "--no-sync", "--auth=trust", "--username=admin", "data"], **options)
        subprocess.run(["pg_ctl", "-D", "data", "-l", "log", "-o", f"-h '' -k {folder} -F", "start"], **options)
        try:
            monkeypatch.setenv("PGHOST", folder)
            monkeypatch.setenv("PGUSER", "app")
            by_hand(project, f"createuser -U admin app && createdb -U admin -O app myapp && {psql(SCHEMA)}")
            project.user_config(re.search(r'```toml\n([^`]*"postgres"[^`]*)```', MANUAL.read_text())[1])
            yield
        finally:
            subprocess.run(["pg_ctl", "-D", "data", "-m", "immediate", "stop"], **options)


def tables(project):
    return by_hand(project, psql("SELECT tablename FROM pg_tables WHERE tableowner = 'app' ORDER BY 1")).split()


async def test_a_dropped_table_comes_back_and_an_added_one_goes(project):
    assert (await project.run(sh(psql(CHANGES)))).oks == [True]
    for operation, expected in (("undo", ["log", "users"]), ("redo", ["added", "log"]), ("undo", ["log", "users"])):
        report = getattr(history(project), operation)()
        assert report.complete, report
        assert tables(project) == expected
    assert by_hand(project, psql("SELECT * FROM names; TABLE audit.log")) == "ann\nbob\n"


async def test_a_restore_that_fails_changes_nothing(project):
    by_hand(project, f"createuser -U admin reader && {psql('GRANT SELECT ON users TO reader')}")
    await project.run(sh(f"{psql(CHANGES)}; dropuser -U admin reader"))
    assert 'role "reader" does not exist' in str(history(project).undo())
    assert tables(project) == ["added", "log"]
